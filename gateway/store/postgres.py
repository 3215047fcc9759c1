"""PostgreSQL as the store's database, for replicas that share one."""

import asyncio
import itertools
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import Any, ClassVar, TypeVar
from urllib.parse import unquote

import asyncpg

from gateway.errors import StoreError
from gateway.store.database import Database, Row

T = TypeVar("T")
_CONNECTIONS = 10
_SECONDS = 10
_SCHEMA_LOCK = 0x67617465
_PASSWORDS = re.compile(r"://[^:/@]*:(.*)@|[?&]\w*password=([^&]*)")
_FAULTS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError, ValueError)


class Postgres(Database):
    column_types: ClassVar = {"serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "bytes": "BYTEA"}

    def __init__(self, url: str) -> None:
        self._url = url
        self._pool: asyncpg.Pool | None = None
        self._statements: set[asyncio.Task[Any]] = set()

    async def run(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        # PostgreSQL's text cannot hold NUL, and a call with one must still be recorded.
        values = [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in values]
        rows = await self._shielded(lambda connection: connection.fetch(_numbered(sql), *values))
        return [tuple(row) for row in rows]

    async def run_together(self, statements: Sequence[str]) -> None:
        # The statements of one message are one transaction.
        script = "; ".join([f"SELECT pg_advisory_xact_lock({_SCHEMA_LOCK})", *statements])
        await self._shielded(lambda connection: connection.execute(script))

    async def close(self) -> None:
        if self._statements:
            await asyncio.wait(self._statements)
        if pool := self._pool:
            self._pool = None
            await pool.close()

    async def _shielded(self, work: Callable[[Any], Awaitable[T]]) -> T:
        """A cancelled call must still leave its audit entry."""
        task = asyncio.create_task(self._on_a_connection(work))
        self._statements.add(task)
        task.add_done_callback(self._statements.discard)
        return await asyncio.shield(task)

    async def _on_a_connection(self, work: Callable[[Any], Awaitable[T]]) -> T:
        try:
            # With no connection to open yet, making the pool does not yield, so only one is made.
            self._pool = self._pool or await asyncpg.create_pool(
                self._url,
                min_size=0,
                max_size=_CONNECTIONS,
                timeout=_SECONDS,
                command_timeout=_SECONDS,
                reset=_nothing_to_reset,
            )
            async with self._pool.acquire(timeout=_SECONDS) as connection:
                return await work(connection)
        except _FAULTS as error:
            raise StoreError(
                f"The PostgreSQL store cannot be used: {self._reason(error)}. Check the server and `store`."
            ) from None

    def _reason(self, error: Exception) -> str:
        if isinstance(error, ValueError) and not isinstance(error, asyncpg.DataError):  # it may quote the URL
            return "its URL cannot be read; percent-encode any special character in the password"
        text = str(error) or "it did not answer in time"
        for password in filter(None, itertools.chain(*_PASSWORDS.findall(self._url))):
            text = text.replace(password, "[hidden]").replace(unquote(password), "[hidden]")
        return text


async def _nothing_to_reset(connection: object) -> None:
    """No statement changes its session, so the pool's own reset would only cost a round trip."""


@cache
def _numbered(sql: str) -> str:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)
