"""Gathers every page of a read."""

from gateway.calls.http_job import HttpJob
from gateway.calls.results.paging import NextPage, page_items
from gateway.calls.results.result import Result
from gateway.errors import GatewayError
from gateway.jsontext import Json, encode
from gateway.urls import bare, resolved, same_origin

_PAST_THE_END = (400, 404, 416, 422)


async def gather(job: HttpJob) -> Result:
    """A result whose data is the rows of all pages. It says so if some are missing."""
    first = await job.run()
    if not first.ok or "incomplete" in first.facts:
        return first
    has_more = "more_pages" in first.facts
    if (rows := page_items(first.data, is_page=has_more)) is None:
        fact = "incomplete" if has_more else "note"
        first.facts[fact] = (
            "This is one response. No list of rows was recognised in it, so none was gathered."
        )
        return first
    return await _Gathering(job, first, rows).finish()


class _Missing(Exception):
    """Why there are rows that cannot be had."""


class _Gathering:
    def __init__(self, job: HttpJob, first: Result, rows: list[Json]) -> None:
        self._job = job
        self._arguments = job.arguments
        self._latest = first
        self._result = Result(status=first.status, headers=first.headers, kind="json")
        self._total = first.facts.get("total")
        self._rows = list(rows)
        self._pages = 1
        self._size = len(first.content)
        self._skipped = False
        self._seen = {hash(encode(rows))}

    async def finish(self) -> Result:
        result = self._result
        try:
            while (following := self._job.next_page) and await self._add(following):
                pass
        except _Missing as reason:
            result.facts["incomplete"] = f"These are not all the rows: {reason}."
        result.data = self._rows
        result.content = encode(self._rows)
        result.facts |= {"pages": self._pages, "rows": len(self._rows)}
        if self._total not in (None, len(self._rows)):
            result.facts["total"] = self._total
        self._job.detail = result.error or f"{self._pages} pages"
        return result

    async def _add(self, following: NextPage) -> bool:
        """Whether there was such a page. Where it was only a guess, an error or a repeat means the end."""
        self._check_limits()
        self._latest = page = await self._fetch(following)
        if not page.ok:
            if not following.certain and page.status in _PAST_THE_END:
                return False
            self._result.outcome, self._result.status = "failed", page.status
            self._result.error = f"Page {self._pages + 1}: {page.error}"
            raise _Missing(f"page {self._pages + 1} failed")
        if page.kind not in ("json", "empty") and following.certain:
            raise _Missing(f"page {self._pages + 1} is not JSON")
        if rows := page_items(page.data, is_page=True):
            if (mark := hash(encode(rows))) in self._seen:
                if self._pages == 1 and self._job.tool.zero_based and not self._skipped:
                    self._skipped = True
                    return True  # a server that counts from 1 takes page 0 for page 1
                if following.certain:
                    raise _Missing("the API gave the same page again")
                return False
            self._seen.add(mark)
            self._rows += rows
        elif not (self._job.next_page and self._job.next_page.certain):
            return False
        self._pages, self._size = self._pages + 1, self._size + len(page.content)
        return True

    def _check_limits(self) -> None:
        limits = self._job.backend.limits
        if self._pages >= limits.pages or self._size >= limits.response_bytes:
            if "next_page" in self._latest.facts:
                self._result.facts["next_page"] = self._latest.facts["next_page"]
            name = "pages" if self._pages >= limits.pages else "response_bytes"
            raise _Missing(f"limits.{name} was reached")

    async def _fetch(self, following: NextPage) -> Result:
        start, url = self._job.request.url, None
        if following.arguments:
            self._arguments = self._arguments | following.arguments
        elif not following.url:
            raise _Missing("the tool cannot ask for the next page")
        elif same_origin(following.url, start):
            url = resolved(start, following.url)
        else:
            raise _Missing(f"the next page is elsewhere, at {bare(following.url)}")
        try:
            return await self._job.run_page(self._arguments, url)
        except GatewayError as error:  # the rows so far are still worth having
            return Result("failed", str(error))
