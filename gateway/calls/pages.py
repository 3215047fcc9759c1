"""Gathers every page of a read."""

from msgspec.structs import replace

from gateway.calls.http_job import HttpJob
from gateway.calls.results.paging import page_items
from gateway.calls.results.result import Result
from gateway.jsontext import Json, encode
from gateway.urls import bare, resolved, same_origin

_PAST_THE_END = (400, 404, 416, 422)


async def gather(job: HttpJob) -> Result:
    """A result whose data is the rows of all pages. It says so if some are missing."""
    first = page = await job.run()
    if not first.ok or (items := page_items(first.data)) is None:
        return first
    limits, request, arguments = job.backend.limits, job.request, job.arguments
    rows: list[Json] = list(items)
    pages, size, seen = 1, len(first.content), {hash(encode(items))}
    missing, outcome = None, Result(status=first.status, headers=first.headers)
    while following := job.next_page:
        if pages >= limits.pages or size >= limits.response_bytes:
            missing = f"limits.{'pages' if pages >= limits.pages else 'response_bytes'} was reached"
            outcome.facts["next_page"] = following.arguments or following.url
            break
        if following.arguments:
            arguments = arguments | following.arguments
            request = job.built(arguments, [])
        elif following.url and same_origin(following.url, request.url):
            request = replace(request, url=resolved(request.url, following.url))
        else:
            missing = (
                f"the next page is elsewhere, at {bare(following.url)}"
                if following.url
                else "the tool cannot ask for the next page"
            )
            break
        job.next_page = None
        page = await job.fetch(request, arguments)
        if not page.ok:
            if following.certain or page.status not in _PAST_THE_END:
                missing = f"page {pages + 1} failed"
                outcome.outcome, outcome.status, outcome.error = (
                    "failed",
                    page.status,
                    f"Page {pages + 1}: {page.error}",
                )
            break
        items = page_items(page.data) or []
        if items and (mark := hash(encode(items))) in seen:
            missing = "the API gave the same page again" if following.certain else None
            break
        if not items and not (job.next_page and job.next_page.certain):
            break
        seen |= {mark} if items else set()
        rows += items
        pages, size = pages + 1, size + len(page.content)
    outcome.data, outcome.kind, outcome.content = rows, "json", encode(rows)
    outcome.facts |= {"pages": pages, "rows": len(rows)}
    if missing:
        outcome.facts["incomplete"] = f"These are not all the rows: {missing}."
    job.detail = f"{pages} pages"
    return outcome
