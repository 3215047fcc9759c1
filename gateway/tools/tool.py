"""What every kind of tool has in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Literal, TypeAlias

from gateway.jsontext import JsonObject
from gateway.spec.model import Operation, Schema

Effect: TypeAlias = Literal["read", "write", "destructive"]


class Tool(ABC):
    name: str
    effect: Effect
    summary: str
    """One line of plain text. Never empty."""
    tags: tuple[str, ...] = ()
    deprecated: bool = False
    operation: Operation | None = None
    """None for a Python tool."""

    @cached_property
    @abstractmethod
    def description(self) -> str:
        """Plain text of 1 to 1,024 characters."""

    @cached_property
    @abstractmethod
    def schema(self) -> Schema:
        """The full schema of the arguments, which calls are validated against."""

    def definition(self) -> JsonObject:
        return {"name": self.name, "description": self.description, "parameters": self.schema}
