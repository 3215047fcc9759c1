"""The authorization code grant with PKCE, through the person's browser and a loopback redirect."""

import asyncio
import base64
import hashlib
import secrets
from collections.abc import Callable, Iterable
from urllib.parse import urlencode

from aiohttp import web

from gateway.calls.auth.choice import UNDECLARED, credentials_for, login_key
from gateway.calls.auth.signer import Signer
from gateway.config.settings import need
from gateway.errors import AuthError, ConfigError
from gateway.spec.model import Operation
from gateway.store import tokens as token_files
from gateway.tools.api import Api

_GRANT = "authorization_code"
_WAIT_SECONDS = 300


async def sign_in(
    api: Api,
    signer: Signer,
    operations: Iterable[Operation],
    visit: Callable[[str], None],
    client_id: str | None,
) -> None:
    """Calls `visit` with the address to open, waits for the redirect, and stores the token."""
    schemes = [
        scheme for scheme in (api.schemes or UNDECLARED).values() if scheme.kind in ("oauth", "bearer")
    ]
    usable = (
        s
        for s in schemes
        if _GRANT in s.flows or s.discovery_url or credentials_for(api, s).authorization_url
    )
    if (scheme := next(usable, None)) is None:
        raise ConfigError(
            f"{api.spec.title} declares no browser sign-in. Set auth.authorization_url and auth.token_url."
        )
    credentials = credentials_for(api, scheme)
    if not (client_id := client_id or need(credentials.client_id)):
        raise ConfigError(
            "Signing in needs the id of an OAuth client. Give --client-id, or set auth.client_id."
        )
    scopes = credentials.scopes
    if scopes is None:  # only what the tools on offer need
        needed = (
            scope
            for operation in operations
            for entry in operation.security or ()
            for scope in entry.get(scheme.name, ())
        )
        scopes = [
            *dict.fromkeys([*(["openid"] if scheme.discovery_url and not scheme.flows else []), *needed])
        ]

    client = signer.oauth(scheme, credentials)
    address = await client.url(_GRANT, "authorization")
    state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
    answer: asyncio.Future[dict[str, str]] = asyncio.get_running_loop().create_future()

    async def receive(request: web.BaseRequest) -> web.Response:
        if request.query.get("state") != state or answer.done():
            return web.Response(status=400, text="This is not the sign-in that the gateway is waiting for.")
        answer.set_result(dict(request.query))
        return web.Response(text="You can close this page and return to the terminal.")

    runner = web.ServerRunner(web.Server(receive, access_log=None))
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", credentials.redirect_port).start()
        shared = {
            "client_id": client_id,
            "redirect_uri": f"http://127.0.0.1:{runner.addresses[0][1]}/callback",
        }
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        query = shared | {
            "response_type": "code",
            "state": state,
            "code_challenge": challenge,
            "code_challenge_method": "S256",
        }
        query |= {"scope": " ".join(need(scopes))} if scopes else {}
        visit(f"{address}{'&' if '?' in address else '?'}{urlencode(query)}")
        reply = await asyncio.wait_for(answer, _WAIT_SECONDS)
    except TimeoutError:
        raise AuthError(
            f"Nobody signed in within {_WAIT_SECONDS // 60} minutes. Run `gateway login` again."
        ) from None
    except OSError as error:
        raise ConfigError(
            f"Cannot listen for the redirect: {error.strerror}. Change auth.redirect_port."
        ) from None
    finally:
        await runner.cleanup()
    if "code" not in reply:
        raise AuthError(f"The sign-in was refused: {reply.get('error_description') or reply.get('error')}.")
    token = await client.grant(_GRANT, shared | {"code": reply["code"], "code_verifier": verifier})
    token_files.save(login_key(api, scheme), token)
