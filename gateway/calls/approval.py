"""Decides whether a write may run."""

import asyncio
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gateway.calls.scope import Approval, Scope, Verdict
from gateway.errors import Refusal

_REPEATS = {
    "done": "An identical write was already done for this message, so it was not sent again. Use its result.",
    "unknown": "An identical write was already sent for this message, and its outcome is unknown, so it was "
    "not sent again. Check with a read whether it took effect.",
}


async def authorise(
    scope: Scope, tool: str, digest: str, standing: str | None, describe: Callable[[], Approval]
) -> str:
    """Who approved, or raises `Refusal`. `standing` names a setting that approves this tool in advance."""
    if scope.typed:
        return "typed"
    if standing and digest not in scope.writes:
        return standing
    if scope.approver is None:
        if repeats := scope.writes.get(digest):
            raise Refusal(_REPEATS[repeats])
        raise Refusal(
            f"{tool} changes data and needs approval, but nobody can be asked, so it was not sent. "
            "The operator can allow it with --yes, or with `approve` in the configuration."
        )
    scope.asking = scope.asking or asyncio.Lock()
    async with scope.asking:  # one question at a time
        if tool in scope.always and digest not in scope.writes:
            return "always"
        approval = describe()
        with _clocks_stopped(scope):
            answer = scope.approver(approval)
            verdict: Verdict = await answer if inspect.isawaitable(answer) else answer
    if approval.repeats and verdict != "again":
        raise Refusal(_REPEATS[approval.repeats])
    if verdict is not True and verdict not in ("always", "again"):
        raise Refusal(
            f"The user did not approve {tool}, so it was not sent. Do not try it again unless asked."
        )
    if verdict == "always":
        scope.always.add(tool)
    return scope.approver_name


@contextmanager
def _clocks_stopped(scope: Scope) -> Iterator[None]:
    """The time that a person takes does not count against the Python tools that wait."""
    now = asyncio.get_running_loop().time
    left = [
        (clock, when - now())
        for _, clock in scope.enclosing
        if (when := clock.when()) and not clock.expired()
    ]
    for clock, _ in left:
        clock.reschedule(None)
    try:
        yield
    finally:
        for clock, seconds in left:
            clock.reschedule(now() + seconds)
