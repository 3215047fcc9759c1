"""A response body as a value, with what must not be seen taken out."""

import codecs
import re
from contextlib import suppress

from gateway import jsontext
from gateway.calls.results.result import Result
from gateway.calls.secrets import Mask, Secrets
from gateway.jsontext import Json
from gateway.parsing import collector_paused
from gateway.transport import Response, is_stream

_CHARSET = re.compile(r"""charset=["']?([\w-]+)""", re.IGNORECASE)
_MEDIA = ("image/", "audio/", "video/", "font/", "application/pdf", "application/zip")
_TEXT_MARKS = ("text/", "json", "xml", "yaml", "javascript", "urlencoded")
_CONTAINER_START = re.compile(rb"\s*[\[{]")
_EVENT_DATA = re.compile(r"^data: ?(.*)$", re.MULTILINE)


def read(response: Response, mask: Mask) -> Result:
    """The body's value, masked. Secrets are still in it, since the link to the next page may need one."""
    result = Result(status=response.status, headers=response.headers, content=response.body)
    if not response.body:
        return result
    declared, body = response.headers.get("content-type", ""), response.body.removeprefix(codecs.BOM_UTF8)
    if not is_stream(response) and ("json" in declared or _CONTAINER_START.match(body)):
        with suppress(ValueError, RecursionError), collector_paused():
            result.data, result.kind = jsontext.decode(body), "json"
            result.content = body
            return _masked(result, mask)
    text = _as_text(body, declared, result.media_type)
    if text is None:
        result.data, result.kind = response.body, "binary"
        return result
    result.data, result.kind = text, "html" if "html" in result.media_type else "text"
    if is_stream(response):
        result.data, result.kind = _stream_items(text, "event-stream" in declared, response.cut), "json"
        result.content = jsontext.encode(result.data)
    elif "json" in declared:  # in another encoding
        with suppress(ValueError, RecursionError):
            result.data, result.kind, result.content = jsontext.decode(text), "json", text.encode()
    return _masked(result, mask)


def of_value(value: Json, mask: Mask) -> Result:
    """The result of a Python tool."""
    if value is None:
        return Result()
    if isinstance(value, bytes):
        return Result(data=value, kind="binary", content=value)
    is_text = isinstance(value, str)
    content = value.encode() if is_text else jsontext.encode(value)
    return _masked(Result(data=value, kind="text" if is_text else "json", content=content), mask)


def scrub(result: Result, secrets: Secrets) -> None:
    if result.kind == "binary":
        if secrets.may_occur(result.content):
            result.data = result.content = secrets.scrubbed_text(result.content.decode("latin-1")).encode(
                "latin-1"
            )
    elif result.kind == "json":
        # An escape can hide a secret from a look at the bytes.
        _replace(result, secrets.scrubbed(result.data, None if b"\\u" in result.content else result.content))
    elif result.kind != "empty":
        _replace(result, secrets.scrubbed(result.data))
    result.headers.pop("set-cookie", None)
    extras: list[Json] = [result.headers, result.facts, result.error, result.arguments, result.tool]
    result.headers, result.facts, result.error, result.arguments, result.tool = secrets.scrubbed(extras)


def _masked(result: Result, mask: Mask) -> Result:
    if mask.names:
        masked = mask.applied(result.data) if result.kind == "json" else mask.applied_to_text(result.data)
        _replace(result, result.data if masked == result.data else masked)
        result.headers = {name: value for name, value in result.headers.items() if name not in mask.names}
    return result


def _replace(result: Result, data: Json) -> None:
    if data is not result.data:
        result.data, result.content = data, jsontext.encode(data) if result.kind == "json" else data.encode()


def _as_text(body: bytes, declared: str, media_type: str) -> str | None:
    is_text = any(mark in media_type for mark in _TEXT_MARKS) and "openxml" not in media_type
    if not is_text and (media_type.startswith(_MEDIA) or b"\0" in body):
        return None
    charset = _CHARSET.search(declared)
    try:
        return (
            body.decode(charset[1] if charset else "utf-8", "replace" if is_text else "strict")
            .encode(errors="replace")
            .decode()
        )
    except LookupError:
        return body.decode(errors="replace")
    except ValueError:
        return None


def _stream_items(text: str, is_events: bool, cut: bool) -> list[Json]:
    text = text.replace("\r\n", "\n").replace("\x1e", "")
    blocks = text.split("\n\n" if is_events else "\n")
    items = []
    for block in blocks[:-1] if cut else blocks:  # the last one may be half there
        if item := "\n".join(_EVENT_DATA.findall(block)) if is_events else block.strip():
            with suppress(ValueError, RecursionError):
                item = jsontext.decode(item)
            items.append(item)
    return items
