"""Recognises concrete values in a message, which say what kind of thing is meant."""

import re
from typing import NamedTuple


class Kind(NamedTuple):
    hints: str
    """Comma-separated words that a spec may use for such a value."""
    ids: int
    """How many of a path's ids such a value can fill."""


_FILE_TYPES = "md|txt|json|ya?ml|toml|csv|pdf|docx?|xlsx?|pptx?|zip|gz|html|css|js|ts|py|go|rs|java|sh|xml"

# The first pattern that fits a whole word decides.
_KINDS = {
    r"https?://.+": Kind("url, link, webhook", 0),
    r"[^@]+@[^@]+\.\w+": Kind("email", 0),
    r"@[\w-]+": Kind("user", 1),
    r"#[a-z][\w-]*": Kind("channel", 1),
    r"\d+(?:\.\d+){3}/\d+": Kind("prefix, subnet, cidr", 0),
    r"\d+(?:\.\d+){3}": Kind("ip address, ip", 0),
    r"\+\d[\d-]{6,}": Kind("phone", 0),
    r"[$€£¥]\d[\d,.]*|\d[\d,.]*[$€£¥]": Kind("amount", 0),
    r"\d[\d.]*%": Kind("percent", 0),
    r"\d{4}-\d\d-\d\d.*|\d\d?(?::\d\d)?[ap]m|\d\d?:\d\d": Kind("date, time", 0),
    r"v\d+(?:\.\d+)+\S*|\d+\.\d+\.\d+\S*": Kind("version, release, tag", 1),
    r".+\.(?:png|jpe?g|gif|svg|webp)": Kind("image, file", 1),
    r".+\.(?:mp3|wav|ogg|m4a)": Kind("audio, file", 1),
    rf".+\.(?:{_FILE_TYPES})": Kind("file, content", 1),
    r"(?=\d*[a-f])(?=[a-f]*\d)(?:[\da-f]{7,8}|[\da-f]{40})": Kind("commit, sha", 1),
    r"[\w.-]+/[\w.-]+": Kind("repository", 2),
    r"[a-z]{0,8}\d.*|.*[-_#:]\w*\d.*": Kind("", 1),
}
PLAIN_ID = Kind("", 1)
_VALUE = re.compile("|".join(f"({pattern})" for pattern in _KINDS), re.IGNORECASE)
_BY_GROUP = list(_KINDS.values())
_TYPED_ID = re.compile(r"([a-z]{2,8})[_-](?=\w*[A-Z\d])\w+")


def kind_of(word: str) -> Kind | None:
    match = _VALUE.fullmatch(word)
    return _BY_GROUP[match.lastindex - 1] if match and match.lastindex else None


def id_prefix(word: str) -> str | None:
    """Many ids start with the first letters of their type, as `ord_81Kx` does."""
    match = _TYPED_ID.fullmatch(word)
    return match[1] if match else None
