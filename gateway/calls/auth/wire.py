"""How a credential is written in a request."""

import re

from msgspec.structs import replace

from gateway.calls.requests.request import HEADER_VALUE, Request
from gateway.calls.secrets import basic
from gateway.config.settings import Auth, Credentials, need
from gateway.errors import ConfigError
from gateway.spec.model import SecurityScheme
from gateway.spec.security import configured_scheme

BEARER, BASIC = SecurityScheme("bearer", "bearer"), SecurityScheme("basic", "basic")
_STATED_PREFIX = re.compile(r"""(?:prefix|(?:prefixed|prepended) with)\W{0,3}["'`](\w+)""", re.IGNORECASE)
_WANTS_PREFIX = re.compile(r"prefix|prepend", re.IGNORECASE)


def is_authorization(scheme: SecurityScheme) -> bool:
    return scheme.location == "header" and scheme.wire_name.lower() == "authorization"


def basic_secret(credentials: Credentials) -> str:
    return basic(need(credentials.username) or "", need(credentials.password) or "")


def written(scheme: SecurityScheme, secret: str, *, is_key: bool = False) -> str:
    """With the word that `Authorization` wants before it, unless the secret brings its own."""
    if scheme.kind == "basic":
        return f"Basic {secret}"
    if not is_authorization(scheme) or " " in secret:
        return secret
    if scheme.kind != "api_key":
        return f"{scheme.prefix} {secret}"
    # An API key scheme can state its prefix only in prose.
    if stated := _STATED_PREFIX.search(scheme.description):
        return f"{stated[1]} {secret}"
    return secret if is_key and not _WANTS_PREFIX.search(scheme.description) else f"Bearer {secret}"


def carrying(request: Request, scheme: SecurityScheme, value: str) -> Request:
    if scheme.location != "query" and not HEADER_VALUE.fullmatch(value):
        raise ConfigError(
            f"The credential for {scheme.name} has a line break or is not ASCII. Copy it again."
        )
    return request.carrying(scheme.location, scheme.wire_name, value)


def without_spec(request: Request, auth: Auth) -> Request:
    """With the credential that can be sent before the spec says how."""
    scheme, secret = BEARER, auth.token
    if configured := configured_scheme(auth):
        scheme = replace(configured, name=configured.wire_name)  # the name that an error shows
        secret = auth.token or auth.api_key
    if secret:
        return carrying(request, scheme, written(scheme, need(secret).strip(), is_key=not auth.token))
    if auth.username is not None:
        return carrying(request, BASIC, written(BASIC, basic_secret(auth)))
    return request
