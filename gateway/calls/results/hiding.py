"""Takes masked fields and secrets out of every part of a result."""

from gateway.calls.mask import Mask
from gateway.calls.results.result import Result
from gateway.calls.secrets import Secrets
from gateway.jsontext import Json, encode
from gateway.parsing import collector_paused

_DELIMITERS = {"text/csv": ",", "application/csv": ",", "text/tab-separated-values": "\t"}


def mask(result: Result, fields: Mask) -> None:
    if not fields.names:
        return
    if result.kind == "json" and fields.may_occur(result.content):
        with collector_paused():
            _replace(result, fields.applied(result.data))
    elif result.kind == "text" and result.media_type in _DELIMITERS:
        _replace(result, fields.applied_to_table(result.data, _DELIMITERS[result.media_type]))
    elif result.kind in ("text", "html"):
        _replace(result, fields.applied_to_text(result.data))
    result.headers = fields.applied_to_headers(result.headers)
    if "headers" in result.facts:
        result.facts["headers"] = fields.applied_to_headers(result.facts["headers"])
    result.facts = fields.applied(result.facts)


def scrub(result: Result, secrets: Secrets) -> None:
    if result.kind == "json":
        _scrub_json(result, secrets)
    elif result.kind == "binary":
        text = result.content.decode("latin-1")
        if (clean := secrets.scrubbed_text(text)) != text:
            result.data = result.content = clean.encode("latin-1")
    elif result.kind != "empty":
        _replace(result, secrets.scrubbed_text(result.data))
    result.headers.pop("set-cookie", None)
    extras: list[Json] = [result.headers, result.facts, result.error]
    result.headers, result.facts, result.error = secrets.scrubbed(extras)
    try:
        result.arguments = secrets.scrubbed(result.arguments)
    except RecursionError:
        result.arguments = None


def _scrub_json(result: Result, secrets: Secrets) -> None:
    text = result.content
    # An escape that JSON does not need can hide a secret from a look at the bytes.
    if b"\\" in text and (b"\\u" in text or b"\\/" in text):  # one byte is far quicker to look for
        text = encode(result.data)
    if secrets.occurs_in(text):
        with collector_paused():
            result.data = secrets.scrubbed(result.data)
        result.content = encode(result.data)  # even if the value is the same: a repeated key can hold one


def _replace(result: Result, data: Json) -> None:
    if data != result.data:
        result.data, result.content = data, encode(data) if result.kind == "json" else data.encode()
