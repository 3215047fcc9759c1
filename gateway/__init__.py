"""Turns an existing HTTP API into tools for a language model."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gateway.agent.agent import Agent
    from gateway.agent.events import Answer, CallFinished, CallStarted, Event, Notice, TextDelta
    from gateway.blocking import BlockingGateway
    from gateway.calls.gateway import Gateway
    from gateway.calls.results.result import Result
    from gateway.calls.scope import Approval
    from gateway.errors import ConfigError, GatewayError, ModelError, SpecError, ToolError
    from gateway.tools.caller import Caller
    from gateway.tools.python import Context, tool

__all__ = [
    "Agent",
    "Answer",
    "Approval",
    "BlockingGateway",
    "CallFinished",
    "CallStarted",
    "Caller",
    "ConfigError",
    "Context",
    "Event",
    "Gateway",
    "GatewayError",
    "ModelError",
    "Notice",
    "Result",
    "SpecError",
    "TextDelta",
    "ToolError",
    "tool",
]

# Loaded on first use, so that a command imports only what it runs. The cheapest come first.
_MODULES = (
    "errors",
    "tools.caller",
    "tools.python",
    "calls.scope",
    "calls.results.result",
    "calls.gateway",
    "agent.events",
    "agent.agent",
    "blocking",
)


def __getattr__(name: str) -> object:
    for module in _MODULES if name in __all__ else ():
        if found := getattr(import_module(f"gateway.{module}"), name, None):
            return found
    raise AttributeError(f"module 'gateway' has no attribute {name!r}")
