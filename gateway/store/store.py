"""The store's tables, their format version and their retention."""

import time
from collections.abc import Sequence
from typing import Any

from gateway.config.settings import Retention, need
from gateway.errors import StoreError
from gateway.store.database import Database, Row, Sqlite

FORMAT = 1
_DAY = 86_400
_PRUNE_EVERY = 3_600
_TABLES = (
    "CREATE TABLE IF NOT EXISTS audit (id {serial}, time DOUBLE PRECISION NOT NULL, caller TEXT, via TEXT, "
    "conversation TEXT, tool TEXT, effect TEXT, request TEXT, arguments TEXT, approved_by TEXT, outcome TEXT, "
    "status INTEGER, duration DOUBLE PRECISION, detail TEXT, expires DOUBLE PRECISION)",
    "CREATE TABLE IF NOT EXISTS conversations (id TEXT PRIMARY KEY, owner TEXT, target TEXT, title TEXT, "
    "time DOUBLE PRECISION NOT NULL, expires DOUBLE PRECISION, revision INTEGER, state {bytes})",
    "CREATE TABLE IF NOT EXISTS results (handle TEXT PRIMARY KEY, owner TEXT, expires DOUBLE PRECISION, "
    "value {bytes})",
)
_META = (
    "CREATE TABLE IF NOT EXISTS meta (name TEXT PRIMARY KEY, value DOUBLE PRECISION)",
    f"INSERT INTO meta VALUES ('format', {FORMAT}), ('pruned', 0) ON CONFLICT DO NOTHING",
)


class Store:
    """Opens on first use."""

    def __init__(self, location: str | None, retention: Retention) -> None:
        self._location, self._retention = location, retention
        self._database: Database | None = None
        self._prune_at = 0.0

    async def run(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        if self._database is None:
            self._database = Sqlite(need(self._location))
        if time.time() >= self._prune_at:
            await self._maintain(self._database)
        return await self._database.run(sql, values)

    def expiry(self, table: str) -> float:
        """Each row carries its own, so that a run with other settings cannot cut its retention short."""
        return time.time() + float(getattr(self._retention, table)) * _DAY

    async def close(self) -> None:
        if self._database:
            await self._database.close()

    async def _maintain(self, database: Database) -> None:
        meta: dict[str, float]
        try:
            meta = dict(await database.run("SELECT name, value FROM meta"))
        except StoreError:  # a new store. Any other fault shows again here.
            await database.run_together(
                [*(table.format(**database.column_types) for table in _TABLES), *_META]
            )
            meta = dict(await database.run("SELECT name, value FROM meta"))
        if meta["format"] > FORMAT:
            raise StoreError(
                f"The store has format {meta['format']:.0f}, from a newer gateway. Upgrade to open it."
            )
        now = time.time()
        self._prune_at = now + _PRUNE_EVERY
        if now - meta["pruned"] >= _PRUNE_EVERY:
            await database.run("UPDATE meta SET value = ? WHERE name = 'pruned'", (now,))
            for table in self._retention.__struct_fields__:
                await database.run(f"DELETE FROM {table} WHERE expires < ?", (now,))
