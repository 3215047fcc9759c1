"""OpenAPI's parameter styles."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from urllib.parse import quote

from gateway.jsontext import Json, compact
from gateway.spec.model import Style

Pair = tuple[str, str]
Escape = Callable[[str], str]
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_LONE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


def spelt(value: Json) -> str:
    """A value as text. The styles do not cover nested values, so those are JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f")
    return "" if value is None else compact(value)


def escaped(text: str) -> str:
    return quote(text, safe="")


def escaped_lightly(text: str) -> str:
    """For `allowReserved`. What would end the value or change its meaning is still escaped."""
    return quote(_LONE_PERCENT.sub("%25", text), safe=":/?@!$'()*,;%")


def pairs(name: str, value: Json, style: Style, escape: Escape | None = None) -> list[Pair]:
    """For a query, a form or a cookie. Names and values come out escaped."""
    escape_name = escape or escaped
    escape = escape or (escaped_lightly if style.allow_reserved else escaped)
    if style.name == "deepObject":
        return [(escape_name(key), escape(spelt(item))) for key, item in _bracketed(name, value)]
    if not isinstance(value, list | dict):
        return [(escape_name(name), escape(spelt(value)))]
    if not style.explode:
        pieces = _pieces(value, escape, False)
        return [(escape_name(name), _delimiter(style, escape_name).join(pieces))] if pieces else []
    groups = value.items() if isinstance(value, dict) else [(name, value)]
    return [
        (escape_name(key), escape(spelt(item)))
        for key, items in groups
        for item in (items if isinstance(items, list) else [items])
        if item is not None
    ]


def joined(name: str, value: Json, style: Style, escape: Escape) -> str:
    """For a path or a header."""
    pieces = _pieces(value, escape, style.explode)
    if style.name == "label":
        return "." + ("." if style.explode else ",").join(pieces)
    if style.name != "matrix":
        return _delimiter(style, escape).join(pieces)
    if style.explode and isinstance(value, dict):
        return "".join(f";{piece}" for piece in pieces)
    texts = pieces if style.explode else [",".join(pieces)]
    return "".join(f";{escape(name)}={text}" if text else f";{escape(name)}" for text in texts)


def _delimiter(style: Style, escape: Escape) -> str:
    return escape(_DELIMITERS[style.name]) if style.name in _DELIMITERS else ","


def _pieces(value: Json, escape: Escape, explode: bool) -> list[str]:
    if isinstance(value, dict):
        glue = "=" if explode else None
        both = [(escape(key), escape(spelt(item))) for key, item in value.items() if item is not None]
        return [glue.join(pair) for pair in both] if glue else [piece for pair in both for piece in pair]
    return [
        escape(spelt(item)) for item in (value if isinstance(value, list) else [value]) if item is not None
    ]


def _bracketed(name: str, value: Json) -> Iterator[tuple[str, Json]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _bracketed(f"{name}[{key}]", item)
    elif value is not None:
        yield name, value


def query_text(items: list[Pair]) -> str:
    return "&".join(map("=".join, items))
