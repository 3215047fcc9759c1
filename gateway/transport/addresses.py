"""Makes an `httpx.URL`. Parsing one whole takes httpx a tenth of a call, so each origin is parsed once."""

import re
from functools import lru_cache

import httpx

_MAX_LENGTH = 65_536  # httpx's own limit
_UNESCAPED = r"[\w.~!$&'()*+,;=:@%/\[\]-]"
_FINISHED = re.compile(
    rf"(https?://[\w.:\[\]-]+)(?![^?]*/\.\.?(?:[/?]|\Z))(/{_UNESCAPED}*)(?:\?({_UNESCAPED}*))?", re.ASCII
)
"""An address in which httpx would find nothing to escape and no dot segment to resolve."""

_origin = lru_cache(maxsize=64)(httpx.URL)


def parsed(address: str) -> httpx.URL:
    if len(address) > _MAX_LENGTH or not (parts := _FINISHED.fullmatch(address)):
        return httpx.URL(address)
    url = httpx.URL(_origin(parts[1]))
    url._uri_reference = url._uri_reference._replace(path=parts[2], query=parts[3])
    return url
