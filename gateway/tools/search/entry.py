"""What the index knows about one tool."""

import re
from collections.abc import Iterator

from msgspec import Struct

from gateway.spec.model import Operation, Schema
from gateway.tools.search.vocabulary import Action, verbs
from gateway.tools.search.words import TermCache
from gateway.tools.tool import Tool

SUMMARY, NAME, PATH, TAG, INPUT, PROSE = 1.0, 0.6, 0.8, 0.3, 0.25, 0.25
_PROSE_LENGTH = 300
_ENUM_VALUES = 20
_PLACEHOLDER = re.compile(r"\{[^}]*\}")
_METHODS: dict[str, Action] = {"POST": "create", "PUT": "update", "PATCH": "update", "DELETE": "delete"}


class Entry(Struct):
    weights: dict[str, float]
    """Every term, weighted by the places where it stands."""
    title: list[str]
    """The summary's terms, in order."""
    route: list[str]
    """The terms of the path's fixed segments, in order."""
    actions: set[Action]


def describe(tool: Tool, cache: TermCache) -> Entry:
    operation = tool.operation
    title = cache.of(tool.summary)
    route = cache.of(_PLACEHOLDER.sub(" ", operation.path).replace("/", " ")) if operation else []
    name = cache.of(tool.name.replace("_", " ").replace("-", " "))
    prose = operation.description if operation else tool.description
    inputs = _operation_inputs(operation) if operation else _fields(tool.schema)
    weights = dict.fromkeys(cache.of(prose[:_PROSE_LENGTH]), PROSE)
    for found, weight in (
        (cache.of(" ".join(inputs)), INPUT),
        (cache.of(" ".join(tool.tags)), TAG),
        (name, NAME),
        (route, PATH),
        (title, SUMMARY),
    ):
        for term in set(found):
            weights[term] = weights.get(term, 0.0) + weight
    return Entry(weights, title, route, _actions(tool, title))


def _actions(tool: Tool, title: list[str]) -> set[Action]:
    if tool.effect == "read":
        return {"read"}
    actions = {_METHODS.get(tool.operation.method, "update")} if tool.operation else set()
    # Many APIs send everything by POST, and only the summary says what it does.
    if title and (said := verbs().get(title[0])):
        actions.add(said)
    return actions


def _operation_inputs(operation: Operation) -> Iterator[str]:
    for parameter in operation.parameters:
        yield parameter.name
        yield from _choices(parameter.schema)
    if operation.body:
        yield from _fields(operation.body.schema)


def _fields(schema: Schema) -> Iterator[str]:
    properties = schema.get("properties")
    if isinstance(properties, dict):
        for name, field in properties.items():
            yield str(name)
            if isinstance(field, dict):
                yield from _choices(field)


def _choices(schema: Schema) -> list[str]:
    values = schema.get("enum")
    return (
        [value for value in values[:_ENUM_VALUES] if isinstance(value, str)]
        if isinstance(values, list)
        else []
    )
