"""Every call, from any front end to any kind of tool: validate, bind, authorise, send, shape, record."""

import asyncio
import hashlib
import logging
import re
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property, partial

import httpx

from gateway import telemetry
from gateway.calls.approval import authorise
from gateway.calls.arguments.check import Checker, as_object, invalid
from gateway.calls.auth.known import known_secrets
from gateway.calls.backend import Backend
from gateway.calls.http_job import HttpJob
from gateway.calls.job import UNKNOWN, Job
from gateway.calls.pages import gather
from gateway.calls.python_job import PythonJob
from gateway.calls.requests.build import Builder
from gateway.calls.results import reading
from gateway.calls.results.presenting import present
from gateway.calls.results.result import Outcome, Result
from gateway.calls.scope import Approval, Postponed, Scope
from gateway.calls.secrets import Mask, Secrets
from gateway.config.settings import Settings
from gateway.errors import ArgumentError, GatewayError, Refusal, StoreError, UsageError
from gateway.jsontext import Json, JsonObject, canonical, compact
from gateway.store import audit, results
from gateway.store.store import Store
from gateway.tools.caller import Caller
from gateway.tools.catalog import Catalog
from gateway.tools.endpoint import EndpointTool
from gateway.tools.python import PythonTool
from gateway.tools.tool import Tool

log = logging.getLogger("gateway")
Arguments = Mapping[str, Json] | str | None
_MAX_RECORDED_ARGUMENTS = 65_536
_WHOLE_FLOAT = re.compile(rb"(?<=\d)\.0(?=[,\]}])")  # 5.0 is the same write as 5


class _Attempt:
    """One call on its way through."""

    def __init__(self, name: str, scope: Scope, secrets: Secrets) -> None:
        self.scope, self.secrets = scope, secrets
        self.entry = audit.Entry(time.time(), scope.caller.name, scope.via, scope.conversation, name[:200])
        self.started = time.perf_counter()
        self.given: JsonObject | None = None
        self.job: Job | None = None
        self.entry_id: int | None = None
        self.claim: str | None = None
        """The digest under which this write is noted in the scope."""


class Pipeline:
    def __init__(
        self,
        settings: Settings,
        catalog: Catalog,
        store: Store,
        *,
        yes: bool,
        transport: httpx.AsyncBaseTransport | None,
        auth: httpx.Auth | None,
    ) -> None:
        self.catalog, self.store, self.limits, self._yes = catalog, store, settings.limits, yes
        self._secrets = known_secrets(settings)
        self.backends = {
            api.name: Backend(api, self.limits, self._secrets, transport, auth) for api in catalog.apis
        }
        self.mask = Mask(name for api in catalog.apis for name in api.settings.mask)
        self.turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """For the Python tools that must run one call at a time."""
        self._checker = Checker()
        self._builders: dict[Tool, Builder] = {}

    @cached_property
    def builtins(self) -> dict[str, Tool]:
        from gateway.calls.builtin import BUILTINS

        return {name: tool for name, tool in BUILTINS.items() if name not in self.catalog.tools}

    def find(self, name: str) -> Tool:
        return (name.startswith("gateway_") and self.builtins.get(name)) or self.catalog.find(name)

    def secrets(self, caller: Caller) -> Secrets:
        if not caller.headers and not caller.bind:
            return self._secrets
        secrets = Secrets(self._secrets)
        secrets.add_named(caller.headers)
        secrets.add_named(caller.bind)
        return secrets

    def preview(self, name: str, arguments: Arguments, scope: Scope) -> str:
        """What the call would do. Nothing is sent or recorded."""
        secrets = self.secrets(scope.caller)
        try:
            return secrets.scrubbed_text(
                self._prepare(self.find(name), as_object(arguments), scope)[0].shown()
            )
        except GatewayError as error:
            raise type(error)(secrets.scrubbed_text(str(error))) from None

    async def call(
        self,
        name: str,
        arguments: Arguments,
        scope: Scope,
        *,
        all_pages: bool = False,
        fault: str | None = None,
        objection: GatewayError | None = None,
        on_cancel: Callable[[Result], None] | None = None,
    ) -> Result:
        """A failure of any stage is a result. Only cancellation and a fault in an approver are raised.

        `fault` says why the call is broken before it starts, so that it is refused and recorded like any other.
        `objection` is a front end's reason not to run a call, whose arguments are still recorded.
        """
        attempt = _Attempt(name, scope, self.secrets(scope.caller))
        with (
            telemetry.span(
                "execute_tool",
                name if name in self.catalog.tools or name.startswith("gateway_") else "unknown",
            ) as span,
            span.current(),
        ):
            try:
                if fault:
                    raise ArgumentError(fault)
                if objection:
                    attempt.given = as_object(arguments)
                    raise objection
                result = await self._run(attempt, name, arguments, all_pages)
            except Postponed:
                raise
            except GatewayError as error:
                result = _failure(error, attempt)
            except BaseException as error:
                outcome = attempt.job.interrupted_outcome if attempt.job else "failed"
                reason = (
                    "the call was cancelled"
                    if isinstance(error, asyncio.CancelledError)
                    else f"the call raised {type(error).__name__}"
                )
                result = Result(
                    outcome,
                    {"unknown": UNKNOWN.format(reason), "failed": f"Not carried out: {reason}."}.get(outcome),
                )
                await self._record(attempt, result)
                if on_cancel:
                    await present(result, self.limits.result_bytes, _keep_nothing)
                    on_cancel(result)
                raise
            await self._record(attempt, result)
            if not scope.typed:
                # A Python tool reads `data`, so nothing needs storing for it.
                keep = _keep_nothing if scope.enclosing else partial(self._keep, scope.caller.owner)
                await present(result, scope.result_bytes or self.limits.result_bytes, keep)
            attributes = {
                "gen_ai.tool.name": attempt.entry.tool,
                "gen_ai.tool.type": "function",
                "http.response.status_code": result.status,
            }
            span.note(attributes, None if result.ok else result.outcome)
        return result

    async def aclose(self) -> None:
        for backend in self.backends.values():
            await backend.transport.aclose()

    async def _run(self, attempt: _Attempt, name: str, arguments: Arguments, all_pages: bool) -> Result:
        attempt.given = as_object(arguments)
        tool = self.find(name)
        attempt.entry.effect = tool.effect
        job, valid = self._prepare(tool, attempt.given, attempt.scope)
        attempt.job, attempt.entry.request = job, job.target
        if all_pages:
            if tool.effect != "read" or not isinstance(job, HttpJob):
                raise ArgumentError(
                    f"{name} is not an endpoint that only reads, so its pages cannot be gathered."
                )
            return await gather(job)
        if tool.effect != "read":
            await self._clear_write(attempt, tool, job, valid)
        return await job.run()

    def _prepare(self, tool: Tool, given: JsonObject, scope: Scope) -> tuple[Job, JsonObject]:
        caller = scope.caller
        if caller.bind and tool.name not in self.builtins:
            tool = tool.binding(caller.bind)
        own = tool.api.settings.bind if isinstance(tool, EndpointTool) else {}
        arguments, faults = self._checker.check(tool, given, {**own, **caller.bind} if tool.bound else {})
        if isinstance(tool, EndpointTool):
            if (builder := self._builders.get(tool)) is None:
                builder = self._builders[tool] = Builder(tool)
            folders = None if scope.typed else tool.api.settings.upload_folders
            return HttpJob(
                tool, builder, self.backends[tool.api.name], caller, arguments, faults, folders
            ), arguments
        if faults:
            raise invalid(tool, faults)
        assert isinstance(tool, PythonTool)
        return PythonJob(tool, arguments, self, scope), arguments

    async def _clear_write(self, attempt: _Attempt, tool: Tool, job: Job, arguments: JsonObject) -> None:
        """Gets the write approved and its intent stored. If either fails, it is not sent."""
        scope, entry, secrets = attempt.scope, attempt.entry, attempt.secrets
        digest = hashlib.sha256(_WHOLE_FLOAT.sub(b"", canonical([tool.name, arguments]))).hexdigest()

        def describe() -> Approval:
            shown, given = secrets.scrubbed_text(job.shown()), secrets.scrubbed(as_object(attempt.given))
            return Approval(
                tool.name,
                tool.effect,
                given,
                shown,
                scope.caller,
                digest,
                scope.writes.get(digest),
                job.warning,
            )

        standing = "--yes" if self._yes else "approve" if tool.name in self.catalog.approved else None
        entry.approved_by = await authorise(scope, tool.name, digest, standing, describe)
        if job.warning and entry.approved_by != scope.approver_name:
            log.warning("%s: %s", tool.name, job.warning)
        if digest not in scope.writes:
            attempt.claim, scope.writes[digest] = digest, "unknown"
        self._describe_entry(attempt)
        try:
            attempt.entry_id = await audit.add(self.store, entry)
        except StoreError as error:
            raise StoreError(
                f"The write was not sent, because it could not be recorded first. {error}"
            ) from None

    def _describe_entry(self, attempt: _Attempt) -> None:
        entry = attempt.entry
        recorded: list[Json] = [self.mask.applied(attempt.given), entry.request, entry.tool]
        given, entry.request, entry.tool = attempt.secrets.scrubbed(recorded)
        entry.arguments = compact(given)
        if len(entry.arguments) > _MAX_RECORDED_ARGUMENTS:
            from gateway.calls.results.shrink import shrink

            entry.arguments = compact(shrink(given, _MAX_RECORDED_ARGUMENTS)[0])

    async def _record(self, attempt: _Attempt, result: Result) -> None:
        entry, writes = attempt.entry, attempt.scope.writes
        if attempt.claim:
            if result.outcome in ("done", "unknown"):
                writes[attempt.claim] = "done" if result.ok else "unknown"
            else:
                del writes[attempt.claim]
        result.tool, result.arguments, result.duration = (
            entry.tool,
            attempt.given,
            time.perf_counter() - attempt.started,
        )
        reading.scrub(result, attempt.secrets)
        entry.outcome, entry.status, entry.duration = result.outcome, result.status, round(result.duration, 6)
        detail = attempt.job and attempt.job.detail
        entry.detail = attempt.secrets.scrubbed_text(detail) if detail else result.error
        if self.mask.names and entry.detail:
            entry.detail = self.mask.applied_to_text(entry.detail)
        try:
            if attempt.entry_id is None:
                self._describe_entry(attempt)
                await audit.add(self.store, entry)
            else:
                await audit.finish(self.store, attempt.entry_id, entry)
        except StoreError as error:
            log.warning("A call to %s is missing from the audit trail. %s", entry.tool, error)

    async def _keep(self, owner: str, value: bytes) -> str | None:
        try:
            return await results.keep(self.store, owner, value)
        except StoreError as error:
            log.warning("%s", error)
            return None


async def _keep_nothing(value: bytes) -> None:
    return None


def _failure(error: GatewayError, attempt: _Attempt) -> Result:
    if isinstance(attempt.job, HttpJob) and attempt.job.interrupted_outcome == "unknown":
        return Result("unknown", UNKNOWN.format(str(error).rstrip(".")))
    outcome: Outcome = (
        "refused" if isinstance(error, Refusal) else "invalid" if isinstance(error, UsageError) else "failed"
    )
    return Result(outcome, str(error))
