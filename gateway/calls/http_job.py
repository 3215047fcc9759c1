"""A call to an endpoint, from its request to its result."""

import asyncio
from collections.abc import Sequence
from urllib.parse import urlsplit
from uuid import uuid4

from gateway.calls.backend import Backend, Delivery, retry_after
from gateway.calls.job import UNKNOWN, Job
from gateway.calls.requests.build import Builder
from gateway.calls.requests.request import Request
from gateway.calls.results import facts, reading
from gateway.calls.results.paging import NextPage, next_page, page_items, page_total
from gateway.calls.results.result import Outcome, Result
from gateway.config.settings import need
from gateway.errors import GatewayError
from gateway.jsontext import JsonObject
from gateway.tools.caller import Caller
from gateway.tools.effects import names_no_item
from gateway.tools.endpoint import EndpointTool
from gateway.transport import Response, TransportFault
from gateway.urls import origin, resolved, same_origin

_STATUS_HEADERS = ("operation-location", "azure-asyncoperation", "location", "content-location")
_STATUS_FIELDS = ("status_url", "statusUrl", "statusQueryGetUri")
_PENDING = frozenset(
    ("accepted", "pending", "queued", "running", "processing", "inprogress", "notstarted", "started")
)
_FULL_PAGE = 10


class HttpJob(Job):
    def __init__(
        self,
        tool: EndpointTool,
        builder: Builder,
        backend: Backend,
        caller: Caller,
        arguments: JsonObject,
        faults: list[str],
        folders: Sequence[str] | None,
    ) -> None:
        self.tool, self.backend, self.arguments = tool, backend, arguments
        self._builder, self._folders = builder, folders
        self._own_headers = {**backend.api.settings.headers, **caller.headers}
        self._writes = tool.effect != "read"
        self._honours_key = self._writes and (
            backend.api.settings.honours_idempotency_key or tool.declares_idempotency_key
        )
        self.request = self.built(arguments, faults)
        self.target = f"{self.request.method} {self.request.url.partition('?')[0]}"
        self._choices = backend.signer.choices(tool.operation, frozenset(map(str.lower, caller.headers)))
        self._delivery = Delivery(
            self._choices, writes=self._writes, repeatable=not self._writes or self._honours_key
        )
        self._accepted = False
        self.next_page: NextPage | None = None
        if tool.effect == "destructive" and names_no_item(tool.operation):
            self.warning = "This DELETE names no single item. It may remove everything at that address."

    def built(self, arguments: JsonObject, faults: list[str]) -> Request:
        request = self._builder.build(arguments, faults, self._folders)
        if self._honours_key or request.method in ("POST", "PATCH"):
            request = request.carrying("header", "Idempotency-Key", str(uuid4()))
        return request.with_headers(need(self._own_headers))

    def shown(self) -> str:
        return str(self.backend.signer.shown(self.request, self._choices, self._own_headers))

    @property
    def interrupted_outcome(self) -> Outcome:
        return "unknown" if self._delivery.in_doubt else "done" if self._accepted else "failed"

    async def run(self) -> Result:
        return await self.fetch(self.request, self.arguments)

    async def fetch(self, request: Request, arguments: JsonObject) -> Result:
        """One request with what follows from it. A read may fetch again, for its later pages."""
        delivery = self._delivery
        delivery.deadline = 0
        try:
            response = await self.backend.deliver(request, delivery)
        except TransportFault as fault:
            if delivery.in_doubt:
                return Result("unknown", UNKNOWN.format(fault))
            return Result("failed", f"The call to {origin(request.url)} failed: {fault}.")
        result = self._result(response)
        if delivery.in_doubt:
            result.outcome, result.error = "unknown", UNKNOWN.format(f"the answer was {response.status}")
        elif self._writes and response.status > 300 and _sees_other(response):
            self._accepted, result.outcome, result.error = True, "done", None
            return await self._looked_up(request, response.redirect) or result
        elif result.ok and response.status == 202:
            self._accepted = self._writes
            return await self._awaited(request, response, result)
        elif result.ok and not self._writes and result.kind == "json":
            self._note_paging(response, result, arguments)
        if self.backend.api.settings.check_responses:
            from gateway.calls.contract import strays

            result.facts |= strays(self.tool, request, response, result)
        return result

    def _result(self, response: Response) -> Result:
        result = reading.read(response, self.backend.mask)
        result.facts = facts.notable_headers(self.request.method, response)
        had_credentials = bool(self._choices or response.sent_headers) or "authorization" in map(
            str.lower, self._own_headers
        )
        if error := facts.failure(self.tool, response, result, had_credentials=had_credentials):
            result.outcome, result.error = "failed", error
        return result

    def _note_paging(self, response: Response, result: Result, arguments: JsonObject) -> None:
        self.next_page = following = next_page(
            url=response.url,
            headers=response.headers,
            data=result.data,
            arguments=arguments,
            inputs=self.tool.paging_inputs,
        )
        if following and (following.certain or len(page_items(result.data) or ()) >= _FULL_PAGE):
            result.facts["more_pages"] = "yes" if following.certain else "perhaps"
            if following.arguments or following.url:
                result.facts["next_page"] = following.arguments or following.url
        if (following or "x-total-count" in response.headers) and (
            total := page_total(response.headers, result.data)
        ):
            result.facts["total"] = total

    async def _looked_up(self, request: Request, url: str) -> Result | None:
        """What an address in the answer holds. None if it cannot be read, which takes nothing from the write."""
        if not same_origin(url, request.url):
            return None
        delivery = Delivery(self._choices, writes=False, repeatable=True)
        delivery.deadline = self._delivery.deadline
        try:
            result = self._result(await self.backend.deliver(request.following(url), delivery))
        except (TransportFault, GatewayError):
            return None
        result.facts.setdefault("location", url)
        return result if result.ok else None

    async def _awaited(self, request: Request, response: Response, accepted: Result) -> Result:
        """Polls the status address of a 202 until the work ends or the call's time is up."""
        fields = accepted.data if isinstance(accepted.data, dict) else {}
        addresses = [*map(response.headers.get, _STATUS_HEADERS), *map(fields.get, _STATUS_FIELDS)]
        url = next((resolved(request.url, address) for address in addresses if isinstance(address, str)), "")
        latest, pause = accepted, 0.1
        while same_origin(url, request.url):
            pause = max(retry_after(latest.headers) or 0, min(pause * 1.5, 2))
            if asyncio.get_running_loop().time() + pause >= self._delivery.deadline:
                break
            await asyncio.sleep(pause)
            if (current := await self._looked_up(request, url)) is None:
                break
            latest, state = current, _state(current)
            if state in ("failed", "error", "canceled", "cancelled"):
                latest.outcome, latest.error = (
                    "failed",
                    "The API accepted the request, but the work then failed.",
                )
            if latest.status != 202 and state not in _PENDING:
                return latest
        latest.facts["pending"] = "The API accepted the request. The work is not known to have finished."
        return latest


def _sees_other(response: Response) -> bool:
    """A redirect that says "done, look there", unlike one to a login page or to the same path with a slash."""
    same_path = urlsplit(response.redirect).path.rstrip("/") == urlsplit(response.url).path.rstrip("/")
    found = response.status == 302 and not same_path and same_origin(response.redirect, response.url)
    return (response.status == 303 or found) and bool(response.redirect) and not response.asks_for_login


def _state(result: Result) -> str:
    fields = result.data if isinstance(result.data, dict) else {}
    state = "running" if fields.get("done") is False else fields.get("status") or fields.get("state")
    return "".join(filter(str.isalpha, str(state))).lower()
