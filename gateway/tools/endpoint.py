"""An operation as a tool."""

from collections.abc import Iterator
from functools import cached_property

from gateway.jsontext import compact
from gateway.spec.merge import without_fields
from gateway.spec.model import Operation, Schema
from gateway.spec.schemas import Schemas
from gateway.tools.api import Api
from gateway.tools.effects import effect_of
from gateway.tools.layout import Layout, lay_out
from gateway.tools.prose import first_sentence, plain, shortened
from gateway.tools.tool import MAX_DESCRIPTION, Tool, arguments_schema

_MAX_SUMMARY = 160
_MAX_EXAMPLE = 200
_MAX_BODY_LAYERS = 4


class EndpointTool(Tool):
    operation: Operation
    allows_empty_path = False

    def __init__(self, name: str, operation: Operation, api: Api) -> None:
        self.name, self.operation, self.api = name, operation, api
        self.effect = effect_of(operation)
        self.tags, self.deprecated = operation.tags, operation.deprecated
        self.bound = frozenset(api.settings.bind)

    @cached_property
    def summary(self) -> str:
        operation = self.operation
        said = plain(operation.summary, _MAX_SUMMARY) or first_sentence(operation.description, _MAX_SUMMARY)
        return said or plain(operation.place, _MAX_SUMMARY)

    @cached_property
    def description(self) -> str:
        summary = plain(self.operation.summary, MAX_DESCRIPTION)
        text = plain(self.operation.description, MAX_DESCRIPTION)
        if not text.lower().startswith(summary.lower().rstrip(".")):
            text = _followed(summary, text)
        text = ("Deprecated. " if self.deprecated else "") + (text or self.summary)
        example = self._example()
        return (
            _followed(shortened(text, MAX_DESCRIPTION - len(example) - 2), example)
            if example
            else shortened(text, MAX_DESCRIPTION)
        )

    @cached_property
    def schemas(self) -> Schemas:
        return self.operation.schemas

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.operation, self.api.supplied(self.operation))

    @cached_property
    def inputs(self) -> Schema:
        arguments = self.layout.arguments
        required = [name for name, argument in arguments.items() if argument.required]
        return arguments_schema({name: argument.schema for name, argument in arguments.items()}, required)

    @cached_property
    def schema(self) -> Schema:
        if not self.bound:
            return self.inputs
        schema = without_fields(self.inputs, self.bound_arguments(self.bound))
        if self.has_whole_body and "body" in schema["properties"]:
            schema = schema | {
                "properties": schema["properties"] | {"body": self._unbound(schema["properties"]["body"])}
            }
        return schema

    @property
    def renamed(self) -> dict[str, str]:
        return {
            name: entry.wire_name for name, entry in self.layout.arguments.items() if name != entry.wire_name
        }

    @property
    def has_whole_body(self) -> bool:
        return self.operation.body is not None and self.layout.body_rules is None

    @cached_property
    def declares_idempotency_key(self) -> bool:
        return any(
            parameter.name.lower() == "idempotency-key" and parameter.location == "header"
            for parameter in self.operation.parameters
        )

    @property
    def paging_inputs(self) -> dict[str, str]:
        """The arguments that could ask for another page, by their wire names."""
        arguments = self.layout.arguments
        return {
            arguments[name].wire_name: name
            for name in self.schema["properties"]
            if arguments[name].place in ("query", "field")
        }

    def takes(self, key: str) -> bool:
        return super().takes(key) or self.body_field(key) is not None

    def body_field(self, name: str) -> Schema | None:
        """The schema of a field of the `body` argument, in any of its variants or rows."""
        layers = self._layers(self.inputs["properties"]["body"]) if self.has_whole_body else ()
        return next(
            (layer["properties"][name] for layer in layers if name in layer.get("properties", ())), None
        )

    def _layers(self, schema: Schema, depth: int = 0) -> Iterator[Schema]:
        yield (schema := self.schemas.resolve(schema))
        for inner in (*schema.get("anyOf", ()), *schema.get("allOf", ()), schema.get("items")):
            if inner and depth < _MAX_BODY_LAYERS:
                yield from self._layers(inner, depth + 1)

    def _unbound(self, schema: Schema, depth: int = 0) -> Schema:
        schema = without_fields(self.schemas.resolve(schema), self.bound)
        if depth < _MAX_BODY_LAYERS:
            for key in schema.keys() & {"anyOf", "allOf"}:
                schema[key] = [self._unbound(branch, depth + 1) for branch in schema[key]]
            if schema.get("items"):
                schema["items"] = self._unbound(schema["items"], depth + 1)
        return schema

    def _example(self) -> str:
        """The spec's example of the body, when it is short and a model could copy its shape."""
        body = self.operation.body
        if body is None or not body.example or self.bound:
            return ""
        example = {"body": body.example} if self.has_whole_body else body.example
        if not isinstance(example, dict) or not example.keys() <= self.layout.arguments.keys():
            return ""
        text = compact(example)
        return f"Example: {text}" if len(text) <= _MAX_EXAMPLE and text.isprintable() else ""


def _followed(first: str, second: str) -> str:
    if not second:
        return first
    return f"{first}{'' if first.endswith(('.', '。', '!', '?', '…')) else '.'} {second}"
