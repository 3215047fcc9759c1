"""Answers that are not the end of the story: a redirect after a write, and a 202."""

import asyncio
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from gateway.calls.backend import retry_after
from gateway.calls.results.result import Outcome, Result
from gateway.transport import Response
from gateway.urls import resolved, same_origin

_STATUS_HEADERS = ("operation-location", "azure-asyncoperation", "location", "content-location")
_STATUS_FIELDS = ("status_url", "statusUrl", "statusQueryGetUri")
_PENDING = ("accepted", "pending", "queued", "running", "processing", "inprogress", "notstarted", "started")
_FAILED = ("failed", "error", "canceled", "cancelled")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2


def outcome_of_redirect(response: Response) -> Outcome:
    """What an answer of 301 or above says of a write."""
    target = response.redirect
    if not target or response.asks_for_login or response.status not in (302, 303):
        return "failed"
    if response.status == 303:
        return "done"
    # A 302 means either "done, look there" or "it has moved".
    here, there = urlsplit(response.url), urlsplit(target)
    stays = same_origin(target, response.url)
    if here.path.rstrip("/") != there.path.rstrip("/"):
        return "done" if stays else "unknown"
    return "unknown" if stays and here.path == there.path else "failed"


async def awaited(
    accepted: Result, url: str, look_up: Callable[[str], Awaitable[Result | None]], deadline: float
) -> Result:
    """Polls the status address that the 202 from `url` gave, until the work ends or the time is up."""
    address = _status_address(accepted, url)
    latest, pause = accepted, _FIRST_PAUSE
    while same_origin(address, url):
        wait = max(retry_after(latest.headers) or 0, pause)
        if asyncio.get_running_loop().time() + wait >= deadline:
            break
        await asyncio.sleep(wait)
        if (current := await look_up(address)) is None:
            break
        latest, state, pause = current, _state(current), min(pause * 1.5, _LONGEST_PAUSE)
        if state in _FAILED:
            latest.outcome, latest.error = "failed", "The API accepted the request, but the work then failed."
            return latest
        if latest.status != 202 and state not in _PENDING:
            return latest
    latest.facts["pending"] = "The API accepted the request. The work is not known to have finished."
    return latest


def _status_address(accepted: Result, url: str) -> str:
    fields = accepted.data if isinstance(accepted.data, dict) else {}
    addresses = (*map(accepted.headers.get, _STATUS_HEADERS), *map(fields.get, _STATUS_FIELDS))
    return next((resolved(url, address) for address in addresses if address and isinstance(address, str)), "")


def _state(result: Result) -> str:
    fields = result.data if isinstance(result.data, dict) else {}
    if fields.get("done") is False:
        return "running"
    if fields.get("done") is True and fields.get("error"):
        return "failed"
    state = fields.get("status") or fields.get("state")
    return "".join(filter(str.isalpha, state)).lower() if isinstance(state, str) else ""
