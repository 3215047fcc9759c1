"""An authorization server that oauthlib runs, with an API that accepts its tokens."""

import base64
import threading
from types import SimpleNamespace
from urllib.parse import unquote_plus

from oauthlib import oauth2

from tests.support.server import Reply, Server

CLIENTS = {"machine": "s3cret +/:value", "desktop": None}


class _Records(oauth2.RequestValidator):
    def __init__(self):
        self.codes, self.access, self.refresh, self.grants = {}, {}, {}, []
        self.reads_basic = True

    def client_authentication_required(self, request):
        return request.client_id != "desktop"

    def authenticate_client(self, request):
        name, secret = request.client_id, request.client_secret
        if self.reads_basic and (header := request.headers.get("authorization")):
            name, secret = map(unquote_plus, base64.b64decode(header.split()[1]).decode().split(":"))
        request.client, request.client_id = SimpleNamespace(client_id=name), name
        return bool(secret) and CLIENTS.get(name) == secret

    def authenticate_client_id(self, client_id, request):
        request.client = SimpleNamespace(client_id=client_id)
        return client_id in CLIENTS

    validate_client_id = authenticate_client_id

    def _yes(self, *_):
        return True

    validate_grant_type = validate_response_type = validate_scopes = is_pkce_required = _yes

    def get_default_scopes(self, *_):
        return []

    def validate_redirect_uri(self, client_id, redirect_uri, request):
        return redirect_uri.startswith("http://127.0.0.1:")

    def save_authorization_code(self, client_id, code, request):
        self.codes[code["code"]] = request

    def validate_code(self, client_id, code, client, request):
        request.scopes = code in self.codes and self.codes[code].scopes
        return code in self.codes

    def confirm_redirect_uri(self, client_id, code, redirect_uri, client, request):
        return self.codes[code].redirect_uri == redirect_uri

    def get_code_challenge(self, code, request):
        return self.codes[code].code_challenge

    def get_code_challenge_method(self, code, request):
        return self.codes[code].code_challenge_method

    def invalidate_authorization_code(self, client_id, code, request):
        del self.codes[code]

    def validate_refresh_token(self, refresh_token, client, request):
        return refresh_token in self.refresh

    def get_original_scopes(self, refresh_token, request):
        return self.refresh[refresh_token]

    def save_bearer_token(self, token, request):
        self.grants.append(request.grant_type)
        self.refresh.pop(request.refresh_token, None)  # rotation: each works once
        self.access[token["access_token"]] = request.scopes
        if "refresh_token" in token:
            self.refresh[token["refresh_token"]] = request.scopes


class Authority(Server):
    """Whoever opens /authorize consents at once. Any other unknown path is the API."""

    def __init__(self):
        super().__init__(self._answer)
        self.records = _Records()
        self._oauth = oauth2.Server(self.records, token_expires_in=600)
        self._lock = threading.Lock()
        self.metadata = {
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "scopes_supported": ["openid", "offline_access"],
        }

    def _answer(self, got):
        url = self.url + got.target
        if got.path == "/.well-known/openid-configuration":
            return self.metadata
        if got.path == "/authorize":
            scopes, _ = self._oauth.validate_authorization_request(url)
            headers, body, status = self._oauth.create_authorization_response(url, scopes=scopes)
        elif got.path == "/token":
            with self._lock:
                headers, body, status = self._oauth.create_token_response(
                    url, "POST", got.body.decode(), got.headers
                )
        else:
            token = got.headers.get("authorization", "").removeprefix("Bearer ")
            known = token in self.records.access
            return {"scopes": self.records.access[token], "echo": token} if known else Reply(status=401)
        return Reply(body, status, headers)
