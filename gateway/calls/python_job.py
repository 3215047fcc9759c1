"""A call to a Python tool."""

from __future__ import annotations

import asyncio
import inspect
import traceback
from collections.abc import Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from gateway.calls.background import run_on
from gateway.calls.job import UNKNOWN, Job
from gateway.calls.results import reading
from gateway.calls.results.result import Outcome, Result
from gateway.calls.scope import Scope
from gateway.errors import GatewayError, ToolError
from gateway.jsontext import Json, JsonObject, compact
from gateway.tools.python import Context, PythonTool

if TYPE_CHECKING:
    from gateway.calls.pipeline import Pipeline

_MAX_NESTING = 8


class CallContext(Context):
    def __init__(self, pipeline: Pipeline, scope: Scope) -> None:
        self.pipeline, self.scope, self.caller = pipeline, scope, scope.caller
        self._loop = asyncio.get_running_loop()

    async def call(
        self, tool: str, arguments: Mapping[str, Json] | None = None, *, all_pages: bool = False
    ) -> Result:
        if len(self.scope.enclosing) > _MAX_NESTING:
            raise ToolError(f"Tools called each other over {_MAX_NESTING} levels deep.")
        return await self.pipeline.call(tool, arguments, self.scope, all_pages=all_pages)

    def call_blocking(
        self, tool: str, arguments: Mapping[str, Json] | None = None, *, all_pages: bool = False
    ) -> Result:
        return run_on(self._loop, self.call(tool, arguments, all_pages=all_pages))


class PythonJob(Job):
    def __init__(self, tool: PythonTool, arguments: JsonObject, pipeline: Pipeline, scope: Scope) -> None:
        self._tool, self._arguments, self._pipeline, self._scope = tool, arguments, pipeline, scope
        self._context = CallContext(pipeline, scope)
        self._keywords = tool.keywords(arguments, self._context)
        self._started = False

    def shown(self) -> str:
        return f"Python tool {self._tool.name}\n\n{compact(self._arguments)}"

    @property
    def interrupted_outcome(self) -> Outcome:
        return "unknown" if self._started and self._tool.effect != "read" else "failed"

    async def run(self) -> Result:
        tool, scope = self._tool, self._scope
        is_own_caller = any(name == tool.name for name, _ in scope.enclosing)
        # A built-in tool takes as long as the calls that it makes, each of which has its own limit.
        seconds = None if tool.name in self._pipeline.builtins else self._pipeline.limits.timeout
        scope.asking = scope.asking or asyncio.Lock()
        async with nullcontext() if tool.concurrent or is_own_caller else self._pipeline.turns[tool.name]:
            try:
                async with asyncio.timeout(seconds) as clock:
                    self._context.scope = replace(
                        scope, typed=False, enclosing=(*scope.enclosing, (tool.name, clock))
                    )
                    self._started = True
                    return self._result(await self._invoked())
            except GatewayError:
                raise
            except (Exception, SystemExit):
                if not clock.expired():
                    self.detail = traceback.format_exc()
                    return Result(
                        "failed", f"{tool.name} failed unexpectedly. The details are in `gateway log`."
                    )
        late = f"{tool.name} did not finish within limits.timeout"
        return (
            Result("failed", f"{late}.") if tool.effect == "read" else Result("unknown", UNKNOWN.format(late))
        )

    async def _invoked(self) -> Any:
        function = self._tool.function
        if inspect.iscoroutinefunction(function):
            return await function(**self._keywords)
        value = await asyncio.to_thread(function, **self._keywords)
        return await value if inspect.isawaitable(value) else value

    def _result(self, value: Any) -> Result:
        if isinstance(value, Result):  # a nested call's, handed on as it is
            return replace(value, facts=dict(value.facts))
        from pydantic_core import to_jsonable_python

        return reading.of_value(
            value if isinstance(value, bytes) else to_jsonable_python(value), self._pipeline.mask
        )
