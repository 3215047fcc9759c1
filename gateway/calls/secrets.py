"""Keeps credentials and masked fields out of everything that leaves the pipeline."""

from __future__ import annotations

import base64
import html
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar
from urllib.parse import quote

from gateway.config.settings import Unset
from gateway.jsontext import Json, encode

HIDDEN = "[hidden]"
_SHORTEST = 8
"""A shorter secret is hidden only as a whole value, so that `admin` does not corrupt the data."""
_MOST_KEPT = 256
_SENSITIVE_NAME = re.compile(
    r"auth(?!or(?!i[sz]))|token|secret|passw|key|cookie|session|signature|credential|jwt", re.IGNORECASE
)
_RUN = re.compile(r"[A-Za-z0-9]+")
T = TypeVar("T")


def is_sensitive(name: str) -> bool:
    return _SENSITIVE_NAME.search(name) is not None and name.lower() != "idempotency-key"


def basic(username: str, password: str) -> str:
    return base64.b64encode(f"{username}:{password}".encode()).decode()


class Secrets:
    def __init__(self, parent: Secrets | None = None) -> None:
        """A child adds one caller's secrets without keeping them for everybody."""
        self._parent = parent
        self._whole: set[str] = set()
        self._anchors: dict[str, bytes] = {}
        """For each long secret, a part that no escaping changes. Looking for it is the quick first test."""
        self._pattern: re.Pattern[str] | None = None
        self._lasting = 0

    def add(self, secret: object, *, always: bool = False) -> None:
        if not isinstance(secret, str) or isinstance(secret, Unset) or not secret or secret in self._anchors:
            return
        if len(secret) < _SHORTEST and not always:
            self._whole.add(secret)
            return
        for form in (secret, base64.b64encode(secret.encode()).decode().rstrip("=")):
            self._anchors[form] = max(_RUN.findall(form), key=len, default="").encode()
        while len(self._anchors) > self._lasting + _MOST_KEPT:  # tokens that expired long ago
            del self._anchors[list(self._anchors)[self._lasting]]
        self._pattern = None

    def keep_all(self) -> None:
        """What was added so far is never forgotten."""
        self._lasting = len(self._anchors)

    def add_header(self, value: str) -> None:
        """The whole value, and the secret inside `Bearer x`, `Basic x` or `a=x; b=y`."""
        self.add(value)
        if isinstance(value, Unset):
            return
        word, _, rest = value.partition(" ")
        if word.lower() == "basic":
            self.add(rest, always=True)
            try:
                self.add(base64.b64decode(rest).decode().partition(":")[2])
            except ValueError:
                return
        elif rest and word.isalpha():
            self.add(rest)
        elif "=" in value.rstrip("="):
            for pair in value.split(";"):
                if len(inner := pair.partition("=")[2]) >= _SHORTEST:
                    self.add(inner)

    def add_named(self, values: Mapping[str, Json]) -> None:
        """Those headers or bound values whose names suggest a credential."""
        for name, value in values.items():
            if isinstance(value, str) and is_sensitive(name):
                self.add_header(value)

    def may_occur(self, text: bytes) -> bool:
        return (
            any(anchor in text for anchor in self._anchors.values())
            or any(encode(secret)[1:-1] in text for secret in self._whole)
            or bool(self._parent and self._parent.may_occur(text))
        )

    def scrubbed_text(self, text: str) -> str:
        if text in self._whole:
            return HIDDEN
        if self._anchors:
            if self._pattern is None:
                self._pattern = re.compile(
                    "|".join(map(_any_spelling, sorted(self._anchors, key=len, reverse=True)))
                )
            text = self._pattern.sub(HIDDEN, text)
        return self._parent.scrubbed_text(text) if self._parent else text

    def scrubbed(self, value: T, text: bytes | None = None) -> T:
        """`value` is JSON, and `text` its encoding, if that is at hand. A clean value is returned as it is."""
        if not self.may_occur(encode(value) if text is None else text):
            return value
        result: T = _rebuilt(value, self._scrubbed_leaf, frozenset())
        return value if result == value else result

    def _scrubbed_leaf(self, value: Json) -> Json:
        if isinstance(value, str):
            return self.scrubbed_text(value)
        digits = str(value) if type(value) is int else ""
        return HIDDEN if len(digits) >= _SHORTEST and self.scrubbed_text(digits) != digits else value


class Mask:
    """Removes fields by name, at any depth and in any letter case."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = frozenset(name.lower() for name in names)
        name = "(?:" + "|".join(map(re.escape, sorted(self.names))) + ")"
        quoted = r"""(?:"(?:[^"\\]|\\.)*"?|'[^']*')"""
        element = rf"<((?:\w+:)?{name})(?:\s[^<>]*)?(?<!/)>.*?(?:</\1\s*>|\Z)"
        assignment = rf"""(?<![\w-])["']?{name}["']?\s*[:=]\s*(?:{quoted}|[\[{{][^\n]*|[^\n,&<]*)"""
        self._in_text = (
            re.compile(f"{element}|{assignment}", re.IGNORECASE | re.DOTALL) if self.names else None
        )

    def applied(self, value: T) -> T:
        return _rebuilt(value, self._leaf, self.names) if self.names else value

    def applied_to_text(self, text: str) -> str:
        """For XML, and for text with `name: value` or `name=value` in it."""
        return self._in_text.sub("", text) if self._in_text else text

    def _leaf(self, value: Json) -> Json:
        """APIs put JSON and XML inside strings too."""
        return (
            self.applied_to_text(value)
            if isinstance(value, str) and value.startswith(("{", "[", "<"))
            else value
        )


def _rebuilt(value: Json, leaf: Callable[[Json], Json], without: frozenset[str]) -> Json:
    if isinstance(value, dict):
        # A short secret is a whole value, never a field's name.
        return {
            leaf(key) if len(key) >= _SHORTEST else key: _rebuilt(item, leaf, without)
            for key, item in value.items()
            if key.lower() not in without
        }
    if isinstance(value, list):
        return [_rebuilt(item, leaf, without) for item in value]
    return leaf(value)


def _any_spelling(secret: str) -> str:
    """A pattern for the secret as it is, and as a URL, JSON or HTML escapes it."""

    def spellings(char: str) -> str:
        if char.isascii() and char.isalnum():
            return char
        percent = "".join(f"%{byte:02X}" for byte in char.encode())
        forms = (
            percent,
            quote(percent),
            f"\\{char}",
            f"\\u{ord(char):04x}",
            html.escape(char),
            f"&#{ord(char)};",
            f"&#x{ord(char):x};",
        )
        return f"(?i:{'|'.join(map(re.escape, (*forms, char, '+' if char == ' ' else char)))})"

    return "".join(map(spellings, secret))
