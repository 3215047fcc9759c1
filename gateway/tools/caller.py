"""Who a call is made for."""

from collections.abc import Mapping

from msgspec import Struct

from gateway.jsontext import Json


class Caller(Struct, frozen=True):
    """What the host knows and trusts. None of it comes from a model."""

    name: str = ""
    """For the audit trail. It also owns the caller's conversations and result handles."""
    bind: Mapping[str, Json] = {}
    """Arguments that are set for this caller, and hidden from the model."""
    headers: Mapping[str, str] = {}
    """Sent to the backend, in place of configured ones of the same name."""
    partition: str = ""
    """Tells apart people who share a name, so that they do not share what it owns."""

    @property
    def owner(self) -> str:
        return f"{self.name}\n{self.partition}" if self.partition else self.name

    def __repr__(self) -> str:
        return f"Caller({self.name!r})"  # the rest may be secret
