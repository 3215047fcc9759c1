"""ECMA-262 patterns, matched in bounded time."""

import math
import re
from functools import lru_cache

import regex

_MATCH_SECONDS = 0.2
_MAX_UNROLLED = 100_000
_TOKEN = re.compile(r"\\u\{[0-9A-Fa-f]+\}|\\.|\[\^\]|\[(?:\\.|[^\]\\])*\]|\$", re.DOTALL)
_REWRITES = {"$": r"\Z", r"\z": r"\Z", r"\d": "[0-9]", "[^]": r"[\s\S]"}


def matches(pattern: str, text: str) -> bool:
    """A pattern that does not compile admits everything. Raises `TimeoutError`."""
    expression = compiled(pattern)
    return expression is None or expression.search(text, timeout=_MATCH_SECONDS) is not None


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> regex.Pattern[str] | None:
    # The engine unrolls a repeated group, so nested counts could fill the memory.
    counts = [max(int(count), 1) for count in re.findall(r"\{(\d{1,12})", pattern)]
    nested = [max(int(count), 1) for count in re.findall(r"\)\{(\d{1,12})", pattern)]
    if max(counts, default=1) * math.prod(nested) > _MAX_UNROLLED:
        return None
    try:
        return regex.compile(_TOKEN.sub(_rewritten, pattern))
    except (regex.error, ValueError, OverflowError, RecursionError):
        return None


def _rewritten(token: re.Match[str]) -> str:
    if token[0].startswith("\\u{"):
        return regex.escape(chr(int(token[0][3:-1], 16)))
    return _REWRITES.get(token[0], token[0])
