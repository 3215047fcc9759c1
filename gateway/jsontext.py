"""JSON values and their text."""

import math
from typing import Any, TypeAlias

import msgspec

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

_MAX_NUMBER_LENGTH = 1_000


class LongDecimal(float):
    """A number with more digits than a float holds, such as an amount to 18 places. It keeps them."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text

    def is_integer(self) -> bool:
        from fractions import Fraction

        return Fraction(self.text).denominator == 1


def _digits(value: object) -> msgspec.Raw:
    if not isinstance(value, LongDecimal):
        raise TypeError(f"{type(value).__name__} has no JSON form")
    return msgspec.Raw(value.text)


def _exact(text: str) -> float:
    number = float(text)
    if repr(number) == text:
        return number
    from decimal import Decimal

    is_zero = not text.lower().partition("e")[0].strip("-0.")
    if len(text) > _MAX_NUMBER_LENGTH or math.isinf(number) or (number == 0 and not is_zero):
        raise ValueError(f"the number {text[:40]} is out of range")
    return number if is_zero or Decimal(repr(number)) == Decimal(text) else LongDecimal(text)


encode = msgspec.json.Encoder(enc_hook=_digits).encode
"""Compact UTF-8."""

decode = msgspec.json.Decoder().decode
"""Raises ValueError on bad JSON, and RecursionError on very deep JSON."""

decode_exactly = msgspec.json.Decoder(float_hook=_exact).decode
"""For what will be sent on. No number is rounded."""

decode_verbatim = msgspec.json.Decoder(float_hook=msgspec.Raw).decode
"""For a value that is only to be encoded again. Decimals stay as text, since a float holds only 17 digits."""


def compact(value: Json) -> str:
    return encode(value).decode()


def stringified(value: Json) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else compact(value)


def pretty(value: Json) -> bytes:
    return msgspec.json.format(encode(value), indent=2)


def canonical(value: Json) -> bytes:
    """The same bytes for equal values, whatever the order of their keys."""
    return msgspec.json.encode(value, order="sorted", enc_hook=_digits)


def pointer_steps(pointer: str) -> list[str]:
    """The unescaped parts of a JSON Pointer. The first is empty, unless the leading slash is missing."""
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")]
