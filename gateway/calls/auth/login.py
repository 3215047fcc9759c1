"""Signs in through the API's own operation, as `auth.login` describes it."""

import asyncio
import re

import jmespath

from gateway import jsontext
from gateway.calls.arguments.check import Checker
from gateway.calls.auth.oauth import renewal_time
from gateway.calls.requests.build import Builder
from gateway.calls.requests.request import Request
from gateway.config.settings import Login, need
from gateway.errors import ArgumentError, AuthError, ConfigError
from gateway.jsontext import Json
from gateway.store.tokens import Token
from gateway.tools.endpoint import EndpointTool
from gateway.transport import Response, Transport, TransportFault


def login_request(tool: EndpointTool, login: Login) -> Request:
    bound = tool.api.settings.bind
    try:
        request = Builder(tool).build(*Checker().check(tool, need(login.arguments), bound), folders=())
    except ArgumentError as error:
        names = ", ".join(re.findall(r"^- ([^:]+):", str(error), re.MULTILINE))  # the values may be secret
        raise ConfigError(f"auth.login.arguments do not fit {tool.name}. Correct {names}.") from None
    return request.with_headers(need(tool.api.settings.headers))


async def log_in(request: Request, login: Login, transport: Transport, timeout: float) -> Token:
    deadline = asyncio.get_running_loop().time() + timeout
    try:
        response = await transport.send(
            request.method, request.url, request.headers, request.body, limit=2**20, deadline=deadline
        )
    except TransportFault as fault:
        raise AuthError(f"Signing in with {login.operation} failed: {fault}.") from None
    if response.status >= 400:
        raise AuthError(
            f"Signing in with {login.operation} was refused ({response.status}). Check auth.login.arguments."
        )
    token = _found(login.token, response)
    if not token or not isinstance(token, str):
        raise AuthError(
            f"The reply of {login.operation} has no token at {login.token!r}. Correct auth.login.token."
        )
    return Token(token, renewal_time(_found(login.expires_in, response)))


def _found(place: str, response: Response) -> Json:
    kind, _, name = place.partition(":")
    if kind == "header":
        return response.headers.get(name.strip().lower())
    if kind == "cookie":
        cookie = re.search(
            rf"(?:^|, ){re.escape(name.strip())}=([^;,]*)", response.headers.get("set-cookie", "")
        )
        return cookie and cookie[1]
    try:
        reply = jsontext.decode(response.body)
    except ValueError:
        reply = response.body.decode(errors="replace").strip()
    try:
        return jmespath.search(place, reply)
    except jmespath.exceptions.JMESPathError:
        raise ConfigError(f"auth.login: {place!r} is not JMESPath. Write it like data.token.") from None
