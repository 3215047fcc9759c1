"""Questions that wait for an answer, which may arrive at another replica."""

import secrets
import time

from gateway.store.store import Store

OPEN_SECONDS = 600


async def ask(store: Store, owner: str, digest: str, left: bytes | None = None) -> str:
    """A ticket for that owner's answer about that write. `take_reply` gives `left` to whoever takes it."""
    ticket = secrets.token_urlsafe(24)
    sql = "INSERT INTO approvals (ticket, owner, digest, expires, reply) VALUES (?, ?, ?, ?, ?)"
    await store.run(sql, (ticket, owner, digest, time.time() + OPEN_SECONDS, left))
    return ticket


async def answer(store: Store, ticket: str, owner: str, digest: str, yes: bool) -> bool:
    """Whether the question was open. Only the first answer finds it so."""
    sql = (
        "UPDATE approvals SET verdict = ?, expires = ? "
        "WHERE ticket = ? AND owner = ? AND digest = ? AND verdict IS NULL AND expires > ? RETURNING ticket"
    )
    now = time.time()
    return bool(await store.run(sql, (int(yes), now + OPEN_SECONDS, ticket, owner, digest, now)))


async def verdict(store: Store, ticket: str) -> bool | None:
    rows = await store.run(
        "SELECT verdict FROM approvals WHERE ticket = ? AND verdict IS NOT NULL", (ticket,)
    )
    return bool(rows[0][0]) if rows else None


async def leave_reply(store: Store, ticket: str, reply: bytes) -> None:
    """What came of the answer, for the replica that took it."""
    await store.run("UPDATE approvals SET reply = ? WHERE ticket = ?", (reply, ticket))


async def take_reply(store: Store, ticket: str) -> bytes | None:
    sql = "DELETE FROM approvals WHERE ticket = ? AND reply IS NOT NULL RETURNING reply"
    rows = await store.run(sql, (ticket,))
    return rows[0][0] if rows else None
