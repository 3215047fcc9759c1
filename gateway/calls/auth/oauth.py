"""OAuth 2 endpoints and grants."""

import asyncio
import time
from urllib.parse import quote_plus, urlencode, urlsplit

from gateway import jsontext
from gateway.calls.secrets import Secrets, basic
from gateway.config.settings import Credentials, need
from gateway.errors import AuthError, ConfigError
from gateway.jsontext import Json, JsonObject
from gateway.spec.model import OAuthFlow, SecurityScheme
from gateway.spec.security import endpoint
from gateway.store.tokens import Token
from gateway.tools.api import Api
from gateway.transport import Transport, TransportFault
from gateway.urls import bare, is_url, origin, same_origin

_MAX_REPLY_BYTES = 2**20
_EARLY_SECONDS = 30


def renewal_time(lifetime: Json) -> float | None:
    try:
        seconds = float(lifetime)
    except (TypeError, ValueError):
        return None
    return time.time() + seconds - min(_EARLY_SECONDS, seconds / 4)


class OAuthClient:
    def __init__(
        self,
        api: Api,
        scheme: SecurityScheme,
        credentials: Credentials,
        transport: Transport,
        secrets: Secrets,
        timeout: float,
    ) -> None:
        self._api, self._scheme, self._credentials = api, scheme, credentials
        self._transport, self._secrets, self._timeout = transport, secrets, timeout
        self._metadata: JsonObject | None = None

    def supports(self, grant: str) -> bool:
        return bool(grant in self._scheme.flows or self._scheme.discovery_url or self._credentials.token_url)

    async def url(self, grant: str, kind: str) -> str:
        """`kind` is `token`, `authorization` or `refresh`."""
        configured = (
            self._credentials.authorization_url if kind == "authorization" else self._credentials.token_url
        )
        if configured:
            return endpoint(self._api.address, need(configured))
        flow = self._scheme.flows.get(grant, OAuthFlow())
        if declared := getattr(flow, f"{kind}_url") or (flow.token_url if kind == "refresh" else None):
            return self._trusted(declared)
        if self._scheme.discovery_url:
            if self._metadata is None:
                self._metadata = (
                    await self._exchange("GET", self._trusted(self._scheme.discovery_url), [], None)
                )[1]
            found = self._metadata.get(
                "authorization_endpoint" if kind == "authorization" else "token_endpoint"
            )
            if isinstance(found, str) and is_url(found):
                return found
        raise ConfigError(f"The spec gives no {kind} address for {self._scheme.name}. Set auth.{kind}_url.")

    async def grant(self, grant: str, fields: dict[str, str], previous: Token | None = None) -> Token:
        """With `previous`, its refresh token is used at the endpoint of the grant that gave it."""
        url = await self.url(grant, "refresh" if previous else "token")
        fields = (
            {"grant_type": "refresh_token", "refresh_token": previous.refresh or ""}
            if previous
            else {"grant_type": grant, **fields}
        )
        client_id = (
            fields.get("client_id")
            or need(self._credentials.client_id)
            or (previous.client_id if previous else None)
        )
        secret = need(self._credentials.client_secret)
        in_body = {
            name: value for name, value in (("client_id", client_id), ("client_secret", secret)) if value
        }
        reply: JsonObject = {}
        status = 401
        if client_id and secret:
            self._secrets.add(login := basic(quote_plus(client_id), quote_plus(secret)), always=True)
            status, reply = await self._post(url, fields, [("Authorization", f"Basic {login}")])
        # Servers must take the client's secret as Basic, but some only read it from the body.
        if status in (401, 422) or reply.get("error") in ("invalid_client", "invalid_request"):
            status, reply = await self._post(url, fields | in_body, [])
        if status != 200 or not isinstance(reply.get("access_token"), str):
            said = " ".join(
                str(reply[key])[:200] for key in ("error", "error_description", "detail") if key in reply
            )
            raise AuthError(
                f"{bare(url)} gave no token ({f'{status} {said}'.strip()}). Check the credentials under `auth`."
            )
        refresh = reply.get("refresh_token") or (previous.refresh if previous else None)
        return Token(
            reply["access_token"],
            renewal_time(reply.get("expires_in")),
            str(refresh) if refresh else None,
            client_id,
        )

    def _trusted(self, declared: str) -> str:
        """An address from the spec, once it is known that secrets may go there."""
        api = self._api
        if any(same_origin(declared, operation.server or "") for operation in api.spec.operations):
            parts = urlsplit(declared)  # it moves with the API's own server
            return origin(api.address) + parts._replace(scheme="", netloc="").geturl()
        url = endpoint(api.address, declared)
        allowed = (api.address, api.spec.location, *need(api.settings.allow_origins))
        if not origin(url) or (
            is_url(api.spec.location) and not any(same_origin(url, other) for other in allowed)
        ):
            raise ConfigError(
                f"The spec sends sign-ins to {bare(url)}. To trust it, add its origin to allow_origins."
            )
        return url

    async def _post(
        self, url: str, fields: dict[str, str], headers: list[tuple[str, str]]
    ) -> tuple[int, JsonObject]:
        headers = [*headers, ("Content-Type", "application/x-www-form-urlencoded")]
        return await self._exchange("POST", url, headers, urlencode(fields).encode())

    async def _exchange(
        self, method: str, url: str, headers: list[tuple[str, str]], body: bytes | None
    ) -> tuple[int, JsonObject]:
        deadline = asyncio.get_running_loop().time() + self._timeout
        headers = [*headers, ("Accept", "application/json")]
        try:
            response = await self._transport.send(
                method, url, headers, body, limit=_MAX_REPLY_BYTES, deadline=deadline
            )
            reply = jsontext.decode(response.body)
        except TransportFault as fault:
            raise AuthError(f"Signing in at {bare(url)} failed: {fault}. Check that it is running.") from None
        except (ValueError, RecursionError):
            reply = None
        return response.status, reply if isinstance(reply, dict) else {}
