"""Fetches specs and the documents that they refer to."""

import asyncio

import httpx

from gateway.calls.background import LoopThread, run_on
from gateway.calls.requests.request import Request
from gateway.calls.secrets import basic
from gateway.config.settings import ApiSettings, need
from gateway.errors import SpecError
from gateway.parsing import MAX_BYTES, as_utf8
from gateway.spec.document import Page
from gateway.transport import Response, Transport, TransportFault
from gateway.urls import bare, origin, resolved, same_origin

_MAX_REDIRECTS = 5
_HEADERS = (("Accept", "application/json, application/yaml, */*;q=0.8"),)


class SpecFetcher:
    """A blocking function of a URL, for the loader. Its requests run on `loop`, or on a loop of its own."""

    def __init__(
        self,
        api: ApiSettings,
        timeout: float,
        transport: httpx.AsyncBaseTransport | None,
        auth: httpx.Auth | None,
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        self._api, self._timeout, self._auth = api, timeout, auth
        self._anonymous, self._signed = Transport(api, transport), Transport(api, transport, auth)
        self._thread = None if loop else LoopThread()
        self._loop = self._thread.loop if self._thread else loop
        self._unreachable: dict[str, str] = {}
        self._answered: set[str] = set()

    def __call__(self, url: str) -> Page:
        assert self._loop
        return run_on(self._loop, self._get(url))

    def close(self) -> None:
        assert self._loop
        for transport in (self._anonymous, self._signed):
            run_on(self._loop, transport.aclose())
        if self._thread:
            self._thread.close()

    async def _get(self, url: str) -> Page:
        obstacle = None
        for _ in range(_MAX_REDIRECTS):
            request = Request("GET", resolved(url, ""), _HEADERS)
            response = await self._send(self._anonymous, request)
            if _asks_for_login(response) and (signed := self._with_credentials(request)):
                response = await self._send(self._signed, signed)
            target = response.redirect
            if _asks_for_login(response):
                obstacle = self._login_advice(url)
            elif target and not self._may_follow(url, target):
                obstacle = f"It redirects to {bare(target)}. Name that address, or add it to allow_origins."
            elif target:
                url = target
                continue
            break
        return Page(url, response.status, response.headers, as_utf8(response.body), obstacle)

    async def _send(self, transport: Transport, request: Request) -> Response:
        host = origin(request.url)
        if host not in self._unreachable:
            deadline = asyncio.get_running_loop().time() + self._timeout
            try:
                response = await transport.send(
                    "GET", request.url, request.headers, None, limit=MAX_BYTES, deadline=deadline
                )
                self._answered.add(host)
                return response
            except TransportFault as fault:
                if fault.passing and host in self._answered:  # one broken route must not end a search
                    return Response(request.url, 502, {}, b"")
                self._unreachable[host] = str(fault)
        raise SpecError(
            f"Cannot fetch {bare(request.url)}: {self._unreachable[host]}. Check the address, and that the server runs."
        )

    def _is_own(self, url: str) -> bool:
        """Whether this is the API's own server, and so may see its credentials."""
        return same_origin(url, self._api.spec) and same_origin(url, need(self._api.base_url) or url)

    def _with_credentials(self, request: Request) -> Request | None:
        if not self._is_own(request.url):
            return None
        auth, signed = self._api.auth, request
        places = [(place, name) for place in ("header", "query", "cookie") if (name := getattr(auth, place))]
        if places and (key := auth.api_key or auth.token):
            signed = signed.carrying(*places[0], need(key).strip())
        elif auth.token:
            token = need(auth.token).strip()
            signed = signed.carrying("header", "Authorization", token if " " in token else f"Bearer {token}")
        elif auth.username is not None:
            signed = signed.carrying(
                "header", "Authorization", f"Basic {basic(need(auth.username), need(auth.password) or '')}"
            )
        signed = signed.with_headers(need(self._api.headers))
        return signed if signed != request or self._auth else None

    def _login_advice(self, url: str) -> str:
        if not self._is_own(url):
            return "It asks for a login, and credentials go only to the API's own server. Save the file, and name that."
        return "It asks for a login. Set or correct GATEWAY_TOKEN, or GATEWAY_USERNAME and GATEWAY_PASSWORD, or --header."

    def _may_follow(self, url: str, target: str) -> bool:
        upgraded = url.replace("http://", "https://", 1)
        return any(same_origin(target, other) for other in (url, upgraded, *self._api.allow_origins))


def _asks_for_login(response: Response) -> bool:
    return response.asks_for_login or response.status == 403
