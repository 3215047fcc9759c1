"""Applies OpenAPI Overlay documents (1.0 and 1.1)."""

from typing import Any

import jsonpath_rfc9535 as jsonpath

from gateway import jsontext
from gateway.errors import SpecError
from gateway.jsontext import Json, JsonObject
from gateway.spec.model import Finding


def apply_overlay(document: JsonObject, overlay: Json, name: str) -> tuple[JsonObject, list[Finding]]:
    """The changed copy, and a warning for each action that matched nothing."""
    if not isinstance(overlay, dict) or not isinstance(overlay.get("actions"), list):
        raise SpecError(f"{name} is not an Overlay document. It needs `overlay` and a list of `actions`.")
    document = _copy(document)  # also parts the values that YAML aliases share
    findings = []
    for number, action in enumerate(overlay["actions"], 1):
        place = f"{name}, action {number}"
        if not isinstance(action, dict) or not isinstance(action.get("target"), str):
            raise SpecError(f"{place} has no `target`. Give it a JSONPath, such as $.info.")
        nodes = _select(document, action["target"], place)
        if not nodes:
            findings.append(Finding(place, f"{action['target']} matches nothing.", "Correct the target."))
        if action.get("remove") is True:
            _remove(document, nodes)
        elif "update" in action or "copy" in action:
            change = action["update"] if "update" in action else _source(document, action["copy"], place)
            for node in nodes:
                value = _updated(node.value, _copy(change))
                if node.location:
                    _parent(document, node)[node.location[-1]] = value
    return document, findings


def _copy(value: Json) -> Json:
    return jsontext.decode(jsontext.encode(value))


def _select(document: JsonObject, query: Json, place: str) -> list[Any]:
    try:
        return list({node.location: node for node in jsonpath.find(str(query), document)}.values())
    except jsonpath.JSONPathError as error:
        fix = "Write it as RFC 9535 has it, with names like ['/a-b'] in brackets."
        raise SpecError(f"{place}: {query} is not valid JSONPath ({error}). {fix}") from None


def _source(document: JsonObject, query: Json, place: str) -> Json:
    nodes = _select(document, query, place)
    if len(nodes) != 1:
        raise SpecError(f"{place}: `copy` matches {len(nodes)} values. Make it match exactly one.")
    return _copy(nodes[0].value)


def _parent(document: Json, node: Any) -> Json:
    for step in node.location[:-1]:
        document = document[step]
    return document


def _remove(document: JsonObject, nodes: list[Any]) -> None:
    places = [(_parent(document, node), node.location[-1]) for node in nodes if node.location]
    # From the end, so that the indexes of the rest still hold.
    for parent, key in sorted(places, key=lambda place: -place[1] if isinstance(place[1], int) else 0):
        del parent[key]


def _updated(target: Json, change: Json, *, nested: bool = False) -> Json:
    if isinstance(target, dict) and isinstance(change, dict):
        for key, value in change.items():
            target[key] = _updated(target[key], value, nested=True) if key in target else value
        return target
    if isinstance(target, list) and (isinstance(change, list) or not nested):
        target += change if isinstance(change, list) else [change]
        return target
    return change
