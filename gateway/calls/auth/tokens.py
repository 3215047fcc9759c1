"""A token that is obtained once, shared by concurrent calls, and renewed when it runs out."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from gateway.calls.secrets import Secrets
from gateway.errors import AuthError, StoreError
from gateway.store import tokens as token_files
from gateway.store.tokens import Token

log = logging.getLogger("gateway")


class TokenSource:
    def __init__(
        self,
        key: str,
        secrets: Secrets,
        obtain: Callable[[], Awaitable[Token]],
        refresh: Callable[[Token], Awaitable[Token]] | None = None,
    ) -> None:
        """`key` names its file, and so must differ for each API and identity."""
        self._key, self._secrets, self._obtain, self._refresh = key, secrets, obtain, refresh
        self._token: Token | None = None
        self._rejected: str | None = None
        self._renewal: asyncio.Task[Token] | None = None

    async def get(self) -> str:
        if self._token and self._usable(self._token):
            return self._token.access
        # One task, so that calls share a failure too: a wrong password is tried once, not once for each call.
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew())
            self._renewal.add_done_callback(lambda task: task.cancelled() or task.exception())
        return (await asyncio.shield(self._renewal)).access

    def reject(self, access: str) -> None:
        """The API answered 401 to this token."""
        if self._token and self._token.access == access:
            self._rejected = access

    def _usable(self, token: Token) -> bool:
        return token.access != self._rejected and (token.renew_at is None or time.time() < token.renew_at)

    def _noted(self, token: Token) -> Token:
        self._secrets.add(token.access)
        self._secrets.add(token.refresh)
        return token

    async def _renew(self) -> Token:
        known = token_files.load(self._key) or self._token  # another process may have renewed it
        token = known if known and self._usable(self._noted(known)) else None
        if not token and known and known.refresh and self._refresh:
            with suppress(AuthError):
                token = await self._refresh(known)
        token = self._noted(token or await self._obtain())
        if token is not known:
            try:
                token_files.save(self._key, token)
            except StoreError as error:
                log.warning("%s", error)
        self._token, self._rejected = token, None
        return token
