"""Which chat requests have run, by their owner and Idempotency-Key."""

import time

from msgspec import Struct

from gateway.store.store import Store

_THIS = "WHERE owner = ? AND name = ?"


class Record(Struct, frozen=True):
    fingerprint: str
    reply: bytes | None
    """None until the request has finished, and for good if its process died."""


async def claim(
    store: Store, owner: str, key: str, fingerprint: str, *, seconds: float | None = None, anew: bool = False
) -> Record | None:
    """None for the one request that may run. The others get its record, until it expires or with `anew`."""
    now = time.time()
    expires = store.expiry("idempotency") if seconds is None else now + seconds
    insert = (
        "INSERT INTO idempotency VALUES (?, ?, ?, ?, NULL) ON CONFLICT (owner, name) DO UPDATE "
        "SET expires = excluded.expires, fingerprint = excluded.fingerprint, reply = NULL "
        "WHERE idempotency.expires < ? RETURNING name"
    )
    while not await store.run(insert, (owner, key, expires, fingerprint, float("inf") if anew else now)):
        for row in await store.run(f"SELECT fingerprint, reply FROM idempotency {_THIS}", (owner, key)):
            return Record(*row)
    return None


async def finish(store: Store, owner: str, key: str, reply: bytes) -> None:
    await store.run(f"UPDATE idempotency SET reply = ? {_THIS}", (reply, owner, key))


async def release(store: Store, owner: str, key: str) -> None:
    """For a request that failed before it could change anything, so that a retry runs."""
    await store.run(f"DELETE FROM idempotency {_THIS}", (owner, key))
