"""Obtained tokens, one owner-only file each."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from gateway.errors import StoreError
from gateway.store.places import home_folder, replacing


class Token(msgspec.Struct, frozen=True):
    access: str
    renew_at: float | None = None
    """A little before it expires."""
    refresh: str | None = None
    client_id: str | None = None
    refresh_url: str | None = None
    format: int = 1

    def __repr__(self) -> str:
        return "<Token>"


def load(key: str) -> Token | None:
    try:
        return msgspec.json.decode(_path(key).read_bytes(), type=Token)
    except (OSError, ValueError):
        return None


def save(key: str, token: Token) -> None:
    try:
        path = _path(key)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with replacing(path) as draft:
            draft.touch(mode=0o600)
            draft.write_bytes(msgspec.json.encode(token))
    except OSError as error:
        raise StoreError(
            f"The token cannot be stored: {error}. Point GATEWAY_HOME at a folder of yours."
        ) from None


def salt() -> bytes:
    """Random, and the same from run to run if it can be stored. It is kept as a token is."""
    if not (kept := load("salt")):
        kept = Token(os.urandom(16).hex())
        with suppress(StoreError):
            save("salt", kept)
    return kept.access.encode()


def _path(key: str) -> Path:
    return home_folder() / "tokens" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"
