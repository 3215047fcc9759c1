"""JSON values and their text."""

from typing import Any, TypeAlias

import msgspec

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

encode = msgspec.json.Encoder().encode
"""Compact UTF-8."""

decode = msgspec.json.Decoder().decode
"""Raises ValueError on bad JSON, and RecursionError on very deep JSON."""


def compact(value: Json) -> str:
    return encode(value).decode()


def pretty(value: Json) -> bytes:
    return msgspec.json.format(encode(value), indent=2)


def canonical(value: Json) -> bytes:
    """The same bytes for equal values, whatever the order of their keys."""
    return msgspec.json.encode(value, order="sorted")
