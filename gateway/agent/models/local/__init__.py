"""The embedded model: llama.cpp in this process, with no key."""

from gateway.agent.models.local.model import LocalModel, is_installed

__all__ = ["LocalModel", "is_installed"]
