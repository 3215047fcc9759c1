"""Small specs for tests."""

import json

TEXT = {"type": "string"}
INTEGER = {"type": "integer"}


def parameter(name, place="query", schema=TEXT, **more):
    return {"name": name, "in": place, "schema": schema, "required": place == "path", **more}


def fields(required=(), **properties):
    return {"type": "object", "properties": properties, **({"required": list(required)} if required else {})}


def operation(name, *parameters, body=None, media_type="application/json", **more):
    entry = {"operationId": name, "parameters": list(parameters), "responses": {"200": {"description": "OK"}}}
    if body is not None:
        entry["requestBody"] = {"required": True, "content": {media_type: {"schema": body}}}
    return entry | more


def spec(operations, **more):
    """`operations` maps "GET /path" to an operation."""
    paths = {}
    for place, entry in operations.items():
        method, path = place.split(" ", 1)
        paths.setdefault(path, {})[method.lower()] = entry
    return {"openapi": "3.1.0", "info": {"title": "Depot", "version": "1"}, "paths": paths} | more


def saved(folder, document, name="spec.json"):
    path = folder / name
    path.write_text(document if isinstance(document, str) else json.dumps(document), encoding="utf-8")
    return path
