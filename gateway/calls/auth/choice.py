"""Chooses which credentials an operation gets. It reads settings only, and sends nothing."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct

from gateway.config.settings import Credentials
from gateway.spec.model import Alternative, Finding, Operation, SecurityScheme
from gateway.store import tokens as token_files
from gateway.tools.api import Api
from gateway.urls import origin

Way: TypeAlias = Literal[
    "given", "token", "api_key", "basic", "login", "client_credentials", "password", "authorization_code"
]
"""How a scheme is satisfied. `given` is by a configured header or a client certificate."""

UNDECLARED = {"bearer": SecurityScheme("bearer", "bearer"), "basic": SecurityScheme("basic", "basic")}


class Choice(Struct, frozen=True):
    scheme: SecurityScheme
    way: Way
    credentials: Credentials
    scopes: tuple[str, ...] = ()


def choose(api: Api, operation: Operation, headers: frozenset[str] = frozenset()) -> list[Choice]:
    """One alternative, never more. `headers` are the lower-case names that the caller brings."""
    headers |= {name.lower() for name in api.settings.headers}
    options = [_satisfied(api, entry, api.schemes, headers) for entry in api.alternatives(operation)]
    if not api.applies_security and not any(options):
        options = [_satisfied(api, {name: []}, UNDECLARED, headers) for name in UNDECLARED]
    chosen = min(filter(None, options), key=_drawbacks, default=[])
    # A key that the operation declares as a required header is hidden from the model, so it is filled in.
    taken = {choice.scheme.wire_name.lower() for choice in chosen}
    for parameter in operation.parameters:
        if parameter.required and parameter.location == "header" and parameter.name.lower() not in taken:
            names = [
                name
                for name, scheme in api.schemes.items()
                if scheme.wire_name.lower() == parameter.name.lower()
            ]
            chosen = chosen + (_satisfied(api, {name: [] for name in names}, api.schemes, headers) or [])
    return [choice for choice in chosen if choice.way != "given"]


def login_key(api: Api, scheme: SecurityScheme) -> str:
    """Names the file of the token that `gateway login` obtains."""
    return f"login {origin(api.address)} {api.spec.title} {scheme.name}"


def credentials_for(api: Api, scheme: SecurityScheme) -> Credentials:
    return api.settings.auth.schemes.get(scheme.name, api.settings.auth)


def how_to_supply(api: Api, operation: Operation) -> str:
    """Which variable or setting would give this operation a credential."""
    names = [name for entry in api.alternatives(operation) for name in entry if name in api.schemes]
    schemes = [api.schemes[name] for name in names] or list(UNDECLARED.values())
    if any(
        sum(api.schemes[n].kind == "api_key" for n in entry if n in api.schemes) > 1
        for entry in api.alternatives(operation)
    ):
        return f"Give each of {', '.join(dict.fromkeys(names))} its own key, under auth.schemes."
    return f"Set {', or '.join(dict.fromkeys(hint for scheme in schemes for hint in _hints(scheme)))}."


def unused_credentials(api: Api) -> Iterator[Finding]:
    auth = api.settings.auth
    schemes = api.schemes if api.applies_security else api.schemes | UNDECLARED
    for name in auth.schemes.keys() - schemes.keys():
        problem = f"The spec has no security scheme {name!r}."
        yield Finding(f"apis.{api.name}.auth.schemes", problem, f"Its schemes are: {', '.join(schemes)}.")
    for setting in ("token", "api_key", "username", "client_secret"):
        if getattr(auth, setting) is None:
            continue
        alone = Credentials(**{setting: "set", "client_id": "set", "token_url": auth.token_url})  # type: ignore[arg-type]
        if not any(_way(scheme, alone) for scheme in schemes.values()) and not (
            auth.login or auth.authorization_url
        ):
            name = (
                f"auth.{setting}"
                if setting == "client_secret"
                else f"GATEWAY_{setting.upper()} (or auth.{setting})"
            )
            hints = dict.fromkeys(hint for scheme in schemes.values() for hint in _hints(scheme))
            fix = f"Set {', or '.join(hints)}; or name its header in auth.header."
            if not (
                setting == "client_secret" and any("authorization_code" in s.flows for s in schemes.values())
            ):
                yield Finding(
                    "credentials", f"{name} is set, but no security scheme uses it, so it is not sent.", fix
                )


def _hints(scheme: SecurityScheme) -> Iterator[str]:
    if scheme.kind == "basic" or "password" in scheme.flows:
        yield "GATEWAY_USERNAME and GATEWAY_PASSWORD"
    if scheme.kind in ("bearer", "oauth") or (scheme.kind == "api_key" and _is_authorization(scheme)):
        yield "GATEWAY_TOKEN"
    elif scheme.kind == "api_key":
        yield "GATEWAY_API_KEY"
    if "client_credentials" in scheme.flows:
        yield "auth.client_id and auth.client_secret"
    if "authorization_code" in scheme.flows or scheme.discovery_url:
        yield "auth.client_id and run `gateway login`"
    if scheme.kind in ("mutual_tls", "unsupported"):
        yield "tls.cert and tls.key" if scheme.kind == "mutual_tls" else "the header with --header"


def _is_authorization(scheme: SecurityScheme) -> bool:
    return scheme.location == "header" and scheme.wire_name.lower() == "authorization"


def _drawbacks(choices: list[Choice]) -> tuple[bool, bool]:
    """The caller's own header comes first, and a key in the URL, which servers log, last."""
    return all(choice.way != "given" for choice in choices), any(
        choice.scheme.location == "query" for choice in choices
    )


def _satisfied(
    api: Api, entry: Alternative, schemes: dict[str, SecurityScheme], headers: frozenset[str]
) -> list[Choice] | None:
    by_place: dict[tuple[str, str], Choice | None] = {}
    for name, scopes in entry.items():
        if (scheme := schemes.get(name)) is None:
            continue
        credentials = credentials_for(api, scheme)
        is_tls = scheme.kind == "mutual_tls"
        given = (
            api.settings.tls.cert
            if is_tls
            else scheme.location == "header" and scheme.wire_name.lower() in headers
        )
        way = (
            "given"
            if given
            else _way(scheme, credentials, own=name in api.settings.auth.schemes or name == "configured")
        )
        if not way and scheme.kind in ("oauth", "bearer") and token_files.load(login_key(api, scheme)):
            way = "authorization_code"
        wanted = tuple(scopes if credentials.scopes is None else credentials.scopes)
        place = ("tls", "") if is_tls else (scheme.location, scheme.wire_name.lower())
        # Schemes that compete for one header are alternatives.
        by_place[place] = by_place.get(place) or (Choice(scheme, way, credentials, wanted) if way else None)
    choices = list(filter(None, by_place.values()))
    shared_key = [
        choice for choice in choices if choice.way == "api_key" and choice.credentials is api.settings.auth
    ]
    return choices if len(choices) == len(by_place) and len(shared_key) < 2 else None


def _way(scheme: SecurityScheme, credentials: Credentials, *, own: bool = False) -> Way | None:
    """`own` says that these credentials were given for this very scheme."""
    if scheme.kind == "basic":
        return "basic" if credentials.username is not None else None
    if scheme.kind not in ("api_key", "bearer", "oauth"):
        return None
    takes_token = own or scheme.kind != "api_key" or _is_authorization(scheme)
    if credentials.token and takes_token:
        return "token"
    if credentials.api_key and (own or scheme.kind == "api_key"):
        return "api_key"
    if credentials.login:
        return "login"
    anywhere = takes_token and (credentials.token_url or scheme.discovery_url)
    if credentials.username is not None and (anywhere or "password" in scheme.flows):
        return "password"
    by_browser = credentials.authorization_url
    if (
        credentials.client_id
        and credentials.client_secret
        and not by_browser
        and (anywhere or "client_credentials" in scheme.flows)
    ):
        return "client_credentials"
    return None
