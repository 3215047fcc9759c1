"""What a spec says, in terms that do not depend on its OpenAPI version."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypeAlias

from msgspec import Struct

from gateway.jsontext import Json, JsonObject
from gateway.urls import bare

if TYPE_CHECKING:
    from gateway.spec.schemas import Schemas

Schema: TypeAlias = JsonObject
"""JSON Schema 2020-12. A nested `$ref` is followed with `Schemas.resolve`. Shared, so never changed."""

Location: TypeAlias = Literal["path", "query", "header", "cookie", "querystring"]
BodyKind: TypeAlias = Literal["json", "form", "multipart", "xml", "text", "binary"]
Level: TypeAlias = Literal["error", "warning", "note"]
Alternative: TypeAlias = dict[str, list[str]]
"""Security schemes that are sent together, each with its scopes."""


class Finding(Struct, frozen=True):
    """Something wrong, degraded or guessed, with where it is and what to do."""

    place: str
    problem: str
    fix: str
    level: Level = "warning"

    def __str__(self) -> str:
        return f"{self.place}: {self.problem} {self.fix}"


class Style(Struct, frozen=True):
    """How a value is written in a URL, a header or a form."""

    name: str = "form"
    explode: bool = True
    allow_reserved: bool = False
    items: Style | None = None
    """For Swagger's arrays of arrays, where each level has its own separator."""


class Encoding(Struct, frozen=True):
    """How one field of a form or multipart body is written."""

    style: Style | None = None
    content_type: str | None = None


class Content(Struct, frozen=True):
    """A request body, or the value of a parameter that has a media type."""

    media_type: str
    kind: BodyKind
    schema: Schema
    required: bool = False
    description: str = ""
    encodings: dict[str, Encoding] = {}
    example: Json = None


class Parameter(Struct, frozen=True):
    name: str
    location: Location
    schema: Schema
    """Carries the parameter's description."""
    required: bool = False
    style: Style = Style()
    content: Content | None = None
    example: Json = None


class OAuthFlow(Struct, frozen=True):
    token_url: str | None = None
    authorization_url: str | None = None
    refresh_url: str | None = None


class SecurityScheme(Struct, frozen=True):
    name: str
    kind: Literal["bearer", "basic", "api_key", "oauth", "mutual_tls", "unsupported"]
    location: Literal["header", "query", "cookie"] = "header"
    wire_name: str = "Authorization"
    description: str = ""
    prefix: str = "Bearer"
    """The word before a token in `Authorization`."""
    flows: dict[str, OAuthFlow] = {}
    """By grant: `client_credentials`, `password`, `authorization_code`."""
    discovery_url: str | None = None


class Operation(ABC):
    """One endpoint. The cheap facts are read at once, and the inputs when they are first needed."""

    method: str
    """As it is sent."""
    path: str
    """The spec's own key, which may hold a `?query` or a `#fragment`."""
    operation_id: str
    summary: str
    description: str
    tags: tuple[str, ...]
    deprecated: bool
    server: str | None
    """With its variables filled in. Relative when the spec was a local file that says no more."""
    security: list[Alternative] | None
    """None when neither the operation nor the document has a `security` list."""
    schemas: Schemas

    @cached_property
    @abstractmethod
    def parameters(self) -> tuple[Parameter, ...]: ...

    @cached_property
    @abstractmethod
    def body(self) -> Content | None: ...

    @cached_property
    @abstractmethod
    def response_types(self) -> tuple[str, ...]:
        """The media types of a successful response."""

    @property
    def place(self) -> str:
        return f"{self.method} {self.path}"


class Spec(Struct):
    title: str
    version: str
    """Of OpenAPI. Only for showing to people."""
    location: str
    """The file or URL that it was read from."""
    discovered: bool
    operations: list[Operation]
    schemes: dict[str, SecurityScheme]
    security: list[Alternative] | None
    """The default of its operations."""
    findings: dict[Finding, None]
    """An ordered set, which grows as operations are read."""
    document: JsonObject

    @property
    def place(self) -> str:
        """The location, fit for showing."""
        return bare(self.location)
