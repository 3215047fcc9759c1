"""The one place that chooses the HTTP transport, and that tells a request never sent from a lost reply."""

import asyncio
import ssl
import zlib
from collections.abc import Iterable, Sequence
from contextlib import aclosing
from typing import cast
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport
from msgspec import Struct

from gateway.config.settings import ApiSettings, Tls, need
from gateway.errors import ConfigError
from gateway.urls import is_sign_in, origin, resolved

_IDLE_SECONDS = 4  # under the usual 5 of servers, so that a write is not sent down a closing connection
_MAX_HEADER_BYTES = 65_536
_MAX_EVENT_BYTES = 4 * 2**20
_WITH_BODY = ("POST", "PUT", "PATCH")
_STREAM_MARKS = ("event-stream", "ndjson", "jsonl", "json-seq", "stream=", "stream+json")
_NEVER_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.InvalidURL, httpx.InvalidURL)
_CERTIFICATE_FIX = "if the server wants a client certificate, set tls.cert and tls.key"
_FAULTS = (httpx.HTTPError, httpx.InvalidURL, aiohttp.ClientError, OSError, ValueError, zlib.error)


class TransportFault(Exception):
    def __init__(self, reason: str, *, sent: bool, passing: bool = True) -> None:
        super().__init__(reason)
        self.sent = sent
        """False only when the server cannot have seen the request."""
        self.passing = passing
        """Whether another try could go better."""


class Response(Struct):
    url: str
    status: int
    headers: dict[str, str]
    """With lower-case names."""
    body: bytes
    cut: bool = False
    """It was a stream that had not ended."""
    sent_headers: Iterable[str] = ()
    """The values that an `httpx.Auth` added to the request."""

    @property
    def redirect(self) -> str:
        """The absolute address that it redirects to, or nothing."""
        moved = self.status in (301, 302, 303, 307, 308) and "location" in self.headers
        return resolved(self.url, self.headers["location"]) if moved else ""

    @property
    def asks_for_login(self) -> bool:
        return self.status == 401 or (
            self.status > 300 and is_sign_in(self.redirect) and not is_sign_in(self.url)
        )


class _Verbatim(str):
    """A method such as `x-Purge`, which both libraries would put in upper case."""

    def upper(self) -> str:
        return self


class Transport:
    """Sends one request once. It follows no redirect and keeps no cookie."""

    def __init__(
        self, api: ApiSettings, own: httpx.AsyncBaseTransport | None = None, auth: httpx.Auth | None = None
    ) -> None:
        self._api, self._own, self._auth = api, own, auth
        self._by_origin: dict[tuple[str, bytes], httpx.AsyncBaseTransport] = {}

    async def send(
        self,
        method: str,
        url: str,
        headers: Sequence[tuple[str, str]],
        body: bytes | None,
        *,
        limit: int,
        deadline: float,
        anonymous: bool = False,
    ) -> Response:
        """`deadline` is on the event loop's clock, and `limit` bounds the body once it is decompressed.

        An `anonymous` request goes without the caller's `httpx.Auth`.
        """
        received: Response | None = None
        chunks: list[bytes] = []
        try:
            async with asyncio.timeout_at(deadline):
                request = _request(method, httpx.URL(url), headers, body)
                if self._auth and not anonymous:
                    raw, added = await self._authenticated(request, self._auth)
                else:
                    raw, added = await self._start(request), []
                try:
                    received = Response(url, raw.status_code, _fields(raw), b"", False, added)
                    await _read(raw, received, chunks, limit)
                finally:
                    await raw.aclose()
        except TimeoutError:
            if not (received and is_stream(received)):
                raise TransportFault("no complete answer came in time", sent=True, passing=False) from None
            received.cut = True
        except _FAULTS as error:
            raise _fault(error, received) from None
        assert received
        received.body = b"".join(chunks)
        return received

    async def aclose(self) -> None:
        while self._by_origin:
            await self._by_origin.popitem()[1].aclose()

    async def _start(self, request: httpx.Request) -> httpx.Response:
        return await (self._own or self._shipped(request.url)).handle_async_request(request)

    async def _authenticated(
        self, request: httpx.Request, auth: httpx.Auth
    ) -> tuple[httpx.Response, list[str]]:
        """The last answer of the caller's flow, and the values that the flow added."""
        before = _values(request)
        async with aclosing(auth.async_auth_flow(request)) as flow:
            request = await anext(flow)
            response = await self._start(request)
            while True:
                response.request = request
                try:
                    request = await flow.asend(response)
                except StopAsyncIteration:
                    return response, list(_values(request) - before)
                except BaseException:
                    await response.aclose()
                    raise
                await response.aclose()
                try:
                    response = await self._start(request)
                except _FAULTS as error:  # an earlier request of the flow did arrive
                    raise TransportFault(str(_fault(error, None)), sent=True) from None

    def _shipped(self, url: httpx.URL) -> httpx.AsyncBaseTransport:
        key = url.scheme, url.netloc
        if key not in self._by_origin:
            proxy = _proxy(self._api, url)
            secure = url.scheme == "https" or (proxy and proxy.url.scheme == "https")
            # Reading the authorities' certificates takes longer than a call, so plain HTTP goes without.
            context = _tls_context(self._api.tls) if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS, ssl=context),
                cookie_jar=aiohttp.DummyCookieJar(),
                max_line_size=_MAX_HEADER_BYTES,
                max_field_size=_MAX_HEADER_BYTES,
            )
            # Otherwise aiohttp silently repeats a GET, PUT or DELETE whose reply was lost.
            session._retry_connection = False
            self._by_origin[key] = AiohttpTransport(verify=context, proxy=proxy, client=session)
        return self._by_origin[key]


def _values(request: httpx.Request) -> set[str]:
    return {*request.headers.values(), *request.url.params.values()}


def _proxy(api: ApiSettings, url: httpx.URL) -> httpx.Proxy | None:
    address = need(api.proxy)
    if not address and not proxy_bypass(url.netloc.decode()):
        address = getproxies().get(url.scheme) or getproxies().get("all")
    if not address:
        return None
    address = address if "://" in address else f"http://{address}"
    if not origin(address):
        raise ConfigError(
            "The proxy is not an HTTP proxy, and SOCKS is not supported. "
            "Write it like http://host:3128, or list the API in NO_PROXY."
        )
    return httpx.Proxy(address)


def _tls_context(tls: Tls) -> ssl.SSLContext:
    """A private CA is trusted beside the public ones, since sign-ins often go to another server."""
    try:
        context = httpx.create_ssl_context()
        if tls.ca:
            context.load_verify_locations(need(tls.ca))
        if tls.cert:
            context.load_cert_chain(need(tls.cert), need(tls.key), password="")
    except OSError as error:
        raise ConfigError(
            f"The files under `tls` cannot be used: {error}. Give unencrypted PEM files."
        ) from None
    return context


def _fault(error: Exception, received: Response | None) -> TransportFault:
    # httpx-aiohttp calls a lost reply a ConnectError too, so only the cause can tell them apart.
    cause = error.__cause__ if isinstance(error.__cause__, aiohttp.ClientError) else error
    reason = str(cause) or type(cause).__name__
    if isinstance(cause, aiohttp.ClientConnectorCertificateError):
        reason = f"TLS failed ({cause.certificate_error}); for a private CA, set tls.ca"
        return TransportFault(reason, sent=False, passing=False)
    if isinstance(cause, aiohttp.ClientSSLError):
        return TransportFault(f"TLS failed ({cause.os_error}); {_CERTIFICATE_FIX}", sent=False, passing=False)
    if isinstance(cause, aiohttp.ClientHttpProxyError):
        reason = f"the proxy refused ({cause.status}); check `proxy`, HTTPS_PROXY and NO_PROXY"
        return TransportFault(reason, sent=False, passing=cause.status >= 500)
    if isinstance(cause, _NEVER_CONNECTED) or type(cause) in (httpx.ConnectError, httpx.ConnectTimeout):
        detail = cause.strerror if isinstance(cause, OSError) else reason
        to_proxy = " to the proxy" if isinstance(cause, aiohttp.ClientProxyConnectionError) else ""
        return TransportFault(f"no connection could be made{to_proxy} ({detail})", sent=False)
    if isinstance(cause, aiohttp.ClientResponseError):
        reason = "the answer was not valid HTTP"
    elif "CERTIFICATE_REQUIRED" in reason:  # TLS 1.3 says so only after the request has left
        reason = f"TLS failed; {_CERTIFICATE_FIX}"
    return TransportFault(f"the {received.status} answer broke off" if received else reason, sent=True)


def _request(
    method: str, url: httpx.URL, headers: Sequence[tuple[str, str]], body: bytes | None
) -> httpx.Request:
    """With its framing set here, which takes half the time that httpx takes to work it out."""
    usual = {"host": url.netloc.decode(), "accept-encoding": "gzip", "user-agent": "gateway"}
    for name, _ in headers:
        usual.pop(name.lower(), None)
    framing = [("content-length", str(len(body or b"")))] if body or method in _WITH_BODY else []
    given = [header for header in headers if header[0].lower() not in ("content-length", "transfer-encoding")]
    fields = [(name.encode(), value.encode()) for name, value in (*usual.items(), *given, *framing)]
    request = httpx.Request(_Verbatim(method), url, headers=fields, stream=httpx.ByteStream(body or b""))
    request.headers.encoding = "utf-8"
    request.read()
    return request


def _fields(response: httpx.Response) -> dict[str, str]:
    """In one pass, where httpx would first try each encoding on all of them."""
    fields: dict[str, str] = {}
    for raw_name, raw_value in response.headers.raw:
        name, value = raw_name.decode("latin-1").lower(), raw_value.decode(errors="replace")
        fields[name] = f"{fields[name]}, {value}" if name in fields else value
    return fields


def is_stream(response: Response) -> bool:
    media_type = response.headers.get("content-type", "")
    return any(mark in media_type for mark in _STREAM_MARKS)


async def _read(raw: httpx.Response, response: Response, chunks: list[bytes], limit: int) -> None:
    """Decompresses here, since httpx would inflate a small bomb whole before any limit could apply."""
    coding = response.headers.get("content-encoding", "").lower()
    stream = cast(httpx.AsyncByteStream, raw.stream)
    if raw.is_stream_consumed:  # by the caller's own transport or `httpx.Auth`, which decoded it too
        stream, coding = httpx.ByteStream(raw.content), ""
    if "event-stream" in response.headers.get("content-type", ""):
        limit = min(limit, _MAX_EVENT_BYTES)
    inflater, size = None, 0
    async for chunk in stream:
        while chunk:
            piece, chunk = chunk, b""
            if coding in ("gzip", "x-gzip", "deflate"):
                if inflater is None or inflater.eof:
                    inflater = zlib.decompressobj(47 if piece[0] in (0x1F, 0x78) else -15)
                piece = inflater.decompress(piece, limit - size + 1)
                chunk = inflater.unused_data.lstrip(b"\0")
            size += len(piece)
            chunks.append(piece)
            if size > limit:
                if not is_stream(response):
                    reason = f"the {response.status} answer is over limits.response_bytes ({limit:,} bytes)"
                    raise TransportFault(reason, sent=True, passing=False)
                response.cut = True
                return
    if inflater and not inflater.eof:
        raise zlib.error("the compressed answer is incomplete")
