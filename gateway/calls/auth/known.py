"""Every secret that the settings and the environment hold."""

import os
from urllib.parse import unquote, urlsplit

from gateway.calls.secrets import Secrets, basic
from gateway.config.settings import Settings

_VARIABLES = ("TOKEN", "API_KEY", "PASSWORD", "MODEL_KEY", "SERVE_TOKEN")


def known_secrets(settings: Settings) -> Secrets:
    secrets = Secrets()
    for name in _VARIABLES:
        secrets.add(os.environ.get(f"GATEWAY_{name}", "").strip())
    secrets.add(settings.model.key)
    for caller in settings.serve.callers.values():
        secrets.add(caller.token)
        secrets.add_named(caller.headers)
        secrets.keep_all()
    for api in settings.apis.values():
        secrets.add_named(api.headers)
        secrets.add_named(api.bind)
        secrets.add(unquote(urlsplit(api.proxy or "").password or ""))
        for credentials in (api.auth, *api.auth.schemes.values()):
            for value in filter(None, (credentials.token, credentials.api_key)):
                secrets.add_header(value.strip())
            secrets.add(credentials.client_secret)
            if credentials.username is not None:
                # With no password, the name is the key.
                secrets.add(credentials.password or credentials.username)
                secrets.add(basic(credentials.username, credentials.password or ""), always=True)
            if credentials.login:
                secrets.add_named(credentials.login.arguments)
        secrets.keep_all()
    secrets.keep_all()
    return secrets
