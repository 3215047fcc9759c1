"""Adds the chosen credentials to a request as it leaves."""

import re
from collections.abc import Callable, Iterable
from functools import partial

from gateway.calls.auth.choice import Choice, choose, login_key
from gateway.calls.auth.oauth import OAuthClient
from gateway.calls.auth.tokens import TokenSource
from gateway.calls.requests.request import HEADER_VALUE, Request
from gateway.calls.secrets import HIDDEN, Secrets, basic, is_sensitive
from gateway.config.settings import Credentials, Login, need
from gateway.errors import AuthError, ConfigError
from gateway.jsontext import compact
from gateway.spec.model import Operation, SecurityScheme
from gateway.store.tokens import Token
from gateway.tools.api import Api
from gateway.transport import Transport

_STATED_PREFIX = re.compile(r"""prefix(?:ed with)?\W{0,3}["'`](\w+)""", re.IGNORECASE)
_WANTS_PREFIX = re.compile(r"prefix|prepend", re.IGNORECASE)


class Signer:
    def __init__(self, api: Api, transport: Transport, secrets: Secrets, timeout: float) -> None:
        self._api, self._transport, self._secrets, self._timeout = api, transport, secrets, timeout
        self._choices: dict[tuple[Operation, frozenset[str]], list[Choice]] = {}
        self._sources: dict[object, TokenSource] = {}

    def choices(self, operation: Operation, caller_headers: frozenset[str]) -> list[Choice]:
        key = operation, caller_headers
        if not self._choices.get(key):  # with none, look again: someone may have run `login` since
            self._choices[key] = choose(self._api, operation, caller_headers)
        return self._choices[key]

    def oauth(self, scheme: SecurityScheme, credentials: Credentials) -> OAuthClient:
        return OAuthClient(self._api, scheme, credentials, self._transport, self._secrets, self._timeout)

    async def signed(
        self, request: Request, choices: list[Choice]
    ) -> tuple[Request, list[Callable[[], None]]]:
        """The request, and what to call if the API rejects its tokens."""
        rejections: list[Callable[[], None]] = []
        for choice in choices:
            scheme, credentials = choice.scheme, choice.credentials
            if choice.way == "basic":
                secret = basic(need(credentials.username) or "", need(credentials.password) or "")
            elif choice.way in ("token", "api_key"):
                secret = need(getattr(credentials, choice.way)).strip()
            else:
                source = self._source(choice)
                secret = await source.get()
                rejections.append(partial(source.reject, secret))
            value = _with_prefix(choice, secret)
            if scheme.location != "query" and not HEADER_VALUE.fullmatch(value):
                raise ConfigError(
                    f"The credential for {scheme.name} has a line break or is not ASCII. Copy it again."
                )
            if len(secret) < 8:  # too short to hide anywhere, but not as it was sent
                self._secrets.add(value if scheme.location == "header" else f"{scheme.wire_name}={value}")
            request = request.carrying(scheme.location, scheme.wire_name, value)
        return request, rejections

    def shown(self, request: Request, choices: list[Choice], given: Iterable[str]) -> Request:
        """As it will be sent, with a mark in place of each secret. `given` are the host's own headers."""
        request = request.with_headers({name: HIDDEN for name in given if is_sensitive(name)})
        for choice in choices:
            request = request.carrying(
                choice.scheme.location, choice.scheme.wire_name, _with_prefix(choice, HIDDEN)
            )
        return request

    async def _sign_in(self, login: Login) -> Token:
        from gateway.calls.auth.login import log_in, login_request

        tool = self._api.sign_ins[login.operation]
        others = [choice for choice in self.choices(tool.operation, frozenset()) if choice.way != "login"]
        request, _ = await self.signed(login_request(tool, login), others)
        return await log_in(request, login, self._transport, self._timeout)

    def _source(self, choice: Choice) -> TokenSource:
        scheme, credentials, way = choice.scheme, choice.credentials, choice.way
        scopes = () if way in ("login", "authorization_code") else choice.scopes
        identity = id(credentials.login) if way == "login" else (scheme.name, way, scopes)
        if identity in self._sources:
            return self._sources[identity]
        client = self.oauth(scheme, credentials)
        fields = {"scope": " ".join(need(list(scopes)))} if scopes else {}
        if way == "password":
            fields |= {
                "username": need(credentials.username) or "",
                "password": need(credentials.password) or "",
            }
        login = credentials.login if way == "login" else None

        async def obtain() -> Token:
            if way == "authorization_code":
                raise AuthError("The sign-in has expired. Run `gateway login` again.")
            return await (self._sign_in(login) if login else client.grant(way, fields))

        key = login_key(self._api, scheme)
        if way != "authorization_code":  # other credentials must not find this token
            key = compact(
                [
                    key,
                    way,
                    fields,
                    need(credentials.client_id),
                    need(credentials.client_secret),
                    login and need(login.arguments),
                ]
            )
        self._sources[identity] = TokenSource(
            key, self._secrets, obtain, lambda token: client.grant(way, {}, token)
        )
        return self._sources[identity]


def _with_prefix(choice: Choice, secret: str) -> str:
    scheme = choice.scheme
    if choice.way == "basic":
        return f"Basic {secret}"
    if scheme.location != "header" or scheme.wire_name.lower() != "authorization" or " " in secret:
        return secret
    if scheme.kind != "api_key":
        return f"{scheme.prefix} {secret}"
    if stated := _STATED_PREFIX.search(scheme.description):
        return f"{stated[1]} {secret}"
    return (
        secret
        if choice.way == "api_key" and not _WANTS_PREFIX.search(scheme.description)
        else f"Bearer {secret}"
    )
