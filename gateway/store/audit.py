"""The audit trail: one entry for each attempt to call a tool."""

from msgspec import Struct
from msgspec.structs import astuple

from gateway.store.store import Store


class Entry(Struct):
    time: float
    caller: str
    via: str
    conversation: str | None
    tool: str
    effect: str | None = None
    request: str | None = None
    """The method and the address, without the query."""
    arguments: str = "{}"
    """JSON."""
    approved_by: str | None = None
    outcome: str = "unknown"
    """A write is stored as unknown before it is sent, which stays true if the process dies."""
    status: int | None = None
    duration: float | None = None
    detail: str | None = None


_COLUMNS = ", ".join(Entry.__struct_fields__)
_INSERT = f"INSERT INTO audit ({_COLUMNS}, expires) VALUES ({'?, ' * len(Entry.__struct_fields__)}?)"


async def add(store: Store, entry: Entry) -> int:
    return await (await store.open()).insert(_INSERT, (*astuple(entry), store.expiry("audit")))


async def finish(store: Store, entry_id: int, entry: Entry) -> None:
    sql = "UPDATE audit SET outcome = ?, status = ?, duration = ?, detail = ? WHERE id = ?"
    await store.run(sql, (entry.outcome, entry.status, entry.duration, entry.detail, entry_id))


async def withdraw(store: Store, entry_id: int) -> None:
    """For the entry of an open question, once the answered call is about to get its own."""
    await store.run("DELETE FROM audit WHERE id = ? AND outcome = 'refused'", (entry_id,))


async def entries(
    store: Store, *, limit: int | None = None, since: float = 0, tool: str | None = None, **equal: str | None
) -> list[Entry]:
    """The latest entries, oldest first. `tool` may hold `*` and `?`, and `equal` maps columns to values."""
    conditions: dict[str, object] = {
        f"{column} = ?": value for column, value in equal.items() if value is not None
    }
    conditions["time >= ?"] = since
    if tool:
        escaped = tool.replace("!", "!!").replace("_", "!_").replace("%", "!%")
        conditions["tool LIKE ? ESCAPE '!'"] = escaped.replace("*", "%").replace("?", "_")
    sql = f"SELECT {_COLUMNS} FROM audit WHERE {' AND '.join(conditions)} ORDER BY id DESC LIMIT ?"
    return [
        Entry(*row)
        for row in reversed(await store.run(sql, (*conditions.values(), min(limit or 2**62, 2**62))))
    ]
