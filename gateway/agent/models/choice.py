"""Which model, address and key apply, when arguments, the environment and the file each have a say."""

import os

from gateway.agent.models.providers import is_local, origin_of
from gateway.config.settings import ModelSettings, need

Choice = tuple[str | None, str | None, str | None]


def choose(name: str | None, url: str | None, file: ModelSettings) -> Choice:
    """The name, the URL and the key."""
    environment = os.environ.get("GATEWAY_MODEL"), os.environ.get("GATEWAY_MODEL_URL")
    for lower_name, lower_url in (environment, (file.name, file.url)):
        if not is_local(name):
            url = url or need(lower_url)
        name = name or need(lower_name)
    # The file's key is for the file's server, and must not follow a flag to another.
    keeps_key = origin_of(file.name, file.url) in ("", origin_of(name, url))
    return name, url, os.environ.get("GATEWAY_MODEL_KEY") or (need(file.key) if keeps_key else None)
