"""Recognises concrete values in a message, which say what kind of thing is meant."""

import re

_FILE_TYPES = (
    "md|txt|json|ya?ml|toml|csv|pdf|docx?|xlsx?|pptx?|zip|gz|html|css|js|ts|py|go|rs|java|sh|xml|lock"
)

# The first pattern that fits a whole word gives the words that it hints at.
_KINDS = {
    r"https?://.+": "url, link, webhook",
    r"[^@]+@[^@]+\.\w+": "email",
    r"@[\w-]+": "user",
    r"#[a-z][\w-]*": "channel",
    r"\d+(?:\.\d+){3}/\d+": "prefix, subnet, cidr",
    r"\d+(?:\.\d+){3}": "ip address, ip",
    r"\+\d[\d-]{6,}": "phone",
    r"[$€£¥]\d[\d,.]*|\d[\d,.]*[$€£¥]": "amount",
    r"\d[\d.]*%": "percent",
    r"\d{4}-\d\d-\d\d.*|\d\d?(?::\d\d)?[ap]m|\d\d?:\d\d": "date, time",
    r"v\d+(?:\.\d+)+\S*|\d+\.\d+\.\d+\S*": "version, release, tag",
    r".+\.(?:png|jpe?g|gif|svg|webp)": "image, file",
    r".+\.(?:mp3|wav|ogg|m4a)": "audio, file",
    rf".+\.(?:{_FILE_TYPES})": "file, content",
    r"(?=\d*[a-f])(?=[a-f]*\d)(?:[\da-f]{7,8}|[\da-f]{40})": "commit, sha",
    r"[\w.-]+/[\w.-]+": "repository",
    r"[a-z]{0,8}\d.*|.*[-_#:]\w*\d.*": "",
}
_VALUE = re.compile("|".join(f"({pattern})" for pattern in _KINDS), re.IGNORECASE)
_HINTS = list(_KINDS.values())
_TYPED_ID = re.compile(r"([a-z]{2,8})[_-](?=\w*[A-Z\d])\w+")


def value_hints(word: str) -> str | None:
    """Comma-separated words for this kind of value, which may be none. None when it is no value."""
    match = _VALUE.fullmatch(word)
    return _HINTS[match.lastindex - 1] if match and match.lastindex else None


def id_prefix(word: str) -> str | None:
    """Many ids start with the first letters of their type, as `ord_81Kx` does."""
    match = _TYPED_ID.fullmatch(word)
    return match[1] if match else None
