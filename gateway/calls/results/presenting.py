"""The text that a model reads: the bare body when that is the whole truth, and an envelope otherwise."""

from collections.abc import Awaitable, Callable

import msgspec

from gateway.calls.results.result import Result
from gateway.jsontext import Json, JsonObject, compact, encode

_ROOM_FOR_NOTES = 400
_LEAST_DATA = 64
_MAX_HTML = 2 * 2**20


async def present(result: Result, limit: int, keep: Callable[[bytes], Awaitable[str | None]]) -> None:
    """Sets `text`. `keep` stores a whole JSON value and gives its handle, or None if it cannot."""
    head: JsonObject = {"ok": result.ok}
    head |= {"status": result.status} if result.status else {}
    head |= {"error": result.error} if result.error else {}
    head |= result.facts
    value = result.data
    if result.kind == "binary":
        head["binary"] = (
            f"{len(result.content):,} bytes of {result.media_type or 'data'}, not shown. `gateway call -o FILE` saves it."
        )
    elif result.kind == "html":
        from gateway.calls.results.html import html_text

        value = html_text(value[:_MAX_HTML])
        head["note"] = "HTML, reduced to its text" + " and cut short" * (len(result.data) > _MAX_HTML)
    if result.kind in ("binary", "empty"):
        result.text = _fitted(head, limit)
        return

    is_bare = result.ok and not head.keys() - {"ok", "status"}
    if result.kind == "html" or len(result.content) <= 8 * limit:
        if result.kind == "json" and b"\\u" not in result.content:
            body = msgspec.json.format(result.content, indent=-1)  # keeps every digit of every number
        else:
            body = value.encode() if is_bare and result.kind != "json" else encode(value)
        text = body if is_bare else encode(head | {"data": msgspec.Raw(body)})
        if len(text) <= limit:
            result.text = text.decode()
            return
    result.handle = await keep(result.content if result.kind == "json" else encode(value))
    result.text = _shortened(value, head, result.handle, limit)


def _shortened(value: Json, head: JsonObject, handle: str | None, limit: int) -> str:
    from gateway.calls.results.shrink import shrink

    head |= {"omitted": "most of it", "handle": handle} if handle else {"omitted": "most of it"}
    room = limit - len(encode(head)) - _ROOM_FOR_NOTES
    if room < _LEAST_DATA:
        return _fitted(head, limit)
    data, note = shrink(value, room)
    head["omitted"] = f"{note or 'nothing'}{'. gateway_query reads all of it by this handle' * bool(handle)}"
    return compact(head | {"data": data})


def _fitted(head: JsonObject, limit: int) -> str:
    """Only a very small limit or a very long message leaves no room even for the envelope."""
    while (excess := len(encode(head)) - limit) > 0:
        longest = max(head, key=lambda key: len(encode(head[key])))
        text = head[longest] if isinstance(head[longest], str) else compact(head[longest])
        if len(text) > 20:
            head[longest] = text[: max(len(text) - excess - 8, len(text) // 2)] + "…"
        else:
            del head[longest]
    return compact(head)
