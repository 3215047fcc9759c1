"""The error tree. Every message names the cause and the fix.

GatewayError
├── UsageError        the person can fix it (exit 2)
│   ├── ConfigError
│   ├── SpecError
│   └── ArgumentError
├── Refusal           the policy forbids it (exit 3)
├── ToolError         a tool failed in a way that the model should read
├── AuthError         signing in failed
├── StoreError
└── ModelError
    └── ContextOverflow
"""

from collections.abc import Iterable


class GatewayError(Exception):
    exit_code = 1


class UsageError(GatewayError):
    exit_code = 2


class ConfigError(UsageError):
    """A setting, flag or environment variable is wrong or missing."""


class SpecError(UsageError):
    """An API description cannot be found, read or understood."""


class ArgumentError(UsageError):
    """A call names an unknown tool, or its arguments do not fit the tool."""


class Refusal(GatewayError):
    """The policy, or the person who was asked, does not allow a call."""

    exit_code = 3


class ToolError(GatewayError):
    """An expected failure. Raise it in a Python tool, and the model reads its message."""


class AuthError(GatewayError):
    """A token could not be obtained."""


class StoreError(GatewayError):
    """The store cannot be opened, read or written."""


class ModelError(GatewayError):
    """The model could not be reached, or refused the request."""


class ContextOverflow(ModelError):
    """The request was larger than the model's context."""

    def __init__(self, message: str, context_tokens: int | None = None) -> None:
        super().__init__(message)
        self.context_tokens = context_tokens


def how_to_install(extra: str) -> str:
    return f'From a clone, run pipx install --force ".[{extra}]", or the same with uv tool or pip.'


def did_you_mean(wrong: str, choices: Iterable[str], limit: int = 3) -> str:
    """A sentence with the nearest valid names and a leading space, or nothing when none is near."""
    from difflib import get_close_matches

    by_lower = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(wrong.lower()[:200], by_lower, limit, cutoff=0.55)
    return f" Did you mean {', '.join(by_lower[name] for name in nearest)}?" if nearest else ""
