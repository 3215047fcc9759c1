"""From what a caller gave to arguments that are known to be valid."""

import json
from collections.abc import Mapping

import msgspec

from gateway import jsontext
from gateway.calls.arguments.repair import Repair
from gateway.calls.arguments.validator import Validator
from gateway.config.settings import need
from gateway.errors import ArgumentError, ConfigError, did_you_mean
from gateway.jsontext import Json, JsonObject
from gateway.spec.model import Schema
from gateway.tools.endpoint import EndpointTool
from gateway.tools.tool import Tool

_MAX_FAULTS = 30
_TOO_DEEP = "The arguments are nested too deeply. Send a flatter value."


def as_object(arguments: Mapping[str, Json] | str | None) -> JsonObject:
    """A private copy, so that nobody can change the arguments once they are approved."""
    try:
        if isinstance(arguments, str):
            value = jsontext.decode(arguments.strip() or "{}")
        else:
            value = jsontext.decode(_encode_strictly(arguments)) if arguments is not None else None
    except (ValueError, TypeError) as error:
        raise ArgumentError(f"The arguments are not valid JSON: {error}. Send one JSON object.") from None
    except RecursionError:
        raise ArgumentError(_TOO_DEEP) from None
    if not isinstance(value, dict | None):
        raise ArgumentError('The arguments must be one JSON object, such as {"id": 7}.')
    return value or {}


def _builtin(value: object) -> Json:
    if isinstance(value, bytes | bytearray):
        raise TypeError('bytes cannot be an argument, so give a file as {"base64": ...}')
    return dict(value) if isinstance(value, Mapping) else msgspec.to_builtins(value)


_encode_strictly = json.JSONEncoder(allow_nan=False, default=_builtin).encode


def invalid(tool: Tool, faults: list[str]) -> ArgumentError:
    faults = list(dict.fromkeys(faults))
    more = f"\n- and {len(faults) - _MAX_FAULTS} more." if len(faults) > _MAX_FAULTS else ""
    return ArgumentError(f"Invalid arguments for {tool.name}:\n- " + "\n- ".join(faults[:_MAX_FAULTS]) + more)


class Checker:
    def __init__(self) -> None:
        self._validators: dict[object, Validator] = {}

    def check(self, tool: Tool, given: JsonObject, bound: Mapping[str, Json]) -> tuple[JsonObject, list[str]]:
        """The arguments that are sound, repaired and with the bound ones added, and the faults of the rest."""
        if (validator := self._validators.get(tool.schemas)) is None:
            validator = self._validators[tool.schemas] = Validator(tool.schemas)
        try:
            arguments, faults = _checked(tool, given, validator)
            if bound:
                _bind(tool, arguments, bound, validator)
            if isinstance(tool, EndpointTool) and tool.layout.body_rules:
                faults += _body_faults(tool, given, arguments, validator)
        except RecursionError:
            raise ArgumentError(_TOO_DEEP) from None
        return arguments, faults


def _checked(tool: Tool, given: JsonObject, validator: Validator) -> tuple[JsonObject, list[str]]:
    schemas, required = tool.schema["properties"], tool.schema.get("required", ())
    arguments: JsonObject = {}
    faults = [f"{name}: is required." for name in required if name not in given]
    for name, value in given.items():
        if name not in schemas:
            faults.append(
                f"{name[:80]}: is not an argument.{_nearest(tool, name) if len(faults) < _MAX_FAULTS else ''}"
            )
            continue
        in_url = isinstance(tool, EndpointTool) and tool.layout.arguments[name].is_styled
        repair = Repair(validator, in_url=in_url)
        if value is None and name not in required:
            whole = isinstance(tool, EndpointTool) and tool.layout.arguments[name].place != "field"
            if whole or repair.drops_null(schemas[name]):
                continue
        try:
            value = repair.mended(value, schemas[name])
            own_faults = validator.faults(schemas[name], value, name)
        except TimeoutError:
            own_faults = [f"{name}: takes too long to match against its pattern. Send a simpler value."]
        faults += own_faults
        if not own_faults:
            arguments[name] = value
    return arguments, faults


def _nearest(tool: Tool, name: str) -> str:
    names = list(tool.schema["properties"])
    if not names:
        return " This tool takes none."
    return (
        did_you_mean(name, names)
        or f" The arguments are {', '.join(names[:30])}{', ...' * (len(names) > 30)}."
    )


def _body_faults(
    tool: EndpointTool, given: JsonObject, arguments: JsonObject, validator: Validator
) -> list[str]:
    layout, body = tool.layout, tool.operation.body
    assert body and layout.body_rules
    # A field that has a fault of its own still counts as present.
    present = arguments.keys() | {name for name, value in given.items() if value is not None}
    fields = {
        entry.wire_name: None
        for name, entry in layout.arguments.items()
        if entry.place == "field" and name in present
    }
    if not fields and not body.required:
        return []
    faults = validator.faults(layout.body_rules, fields, "")
    names = (
        {f"{wire_name}: is required.": f"{name}: is required." for name, wire_name in tool.renamed.items()}
        if faults
        else {}
    )
    return [names.get(fault, fault) for fault in faults]


def _bind(tool: Tool, arguments: JsonObject, bound: Mapping[str, Json], validator: Validator) -> None:
    def fitted(key: str, schema: Schema) -> Json:
        value = Repair(validator, in_url=True).mended(need(bound[key]), schema)
        if value is None or not validator.accepts(schema, value):
            raise ConfigError(f"The bound value of {key} does not fit {tool.name}. Correct it under `bind`.")
        return value

    for name, key in tool.bound_arguments(bound).items():
        arguments[name] = fitted(key, tool.inputs["properties"][name])
    if not (isinstance(tool, EndpointTool) and tool.has_whole_body):
        return
    for key in bound:
        schema = tool.body_field(key)
        if schema is not None and "items" not in tool.inputs["properties"]["body"]:
            arguments.setdefault("body", {})
        body = arguments.get("body")
        for row in body if isinstance(body, list) else [body]:
            if isinstance(row, dict) and (schema is not None or key in row):
                row[key] = need(bound[key]) if schema is None else fitted(key, schema)
