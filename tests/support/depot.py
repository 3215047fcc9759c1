"""One small API for the tests of the call pipeline."""

import json
from contextlib import asynccontextmanager

from gateway import Gateway
from gateway.store import audit
from tests.support.server import Server
from tests.support.specs import INTEGER, TEXT, fields, operation, parameter, saved, spec

ID = parameter("id", "path")
ITEM = fields(name=TEXT, price={"type": "number"}, card_number=TEXT)
SPEC = spec(
    {
        "GET /items": operation(
            "listItems",
            parameter("page", schema=INTEGER),
            parameter("cursor"),
            parameter("owner"),
            parameter("limit", schema=INTEGER | {"maximum": 100}),
        ),
        "POST /items": operation("createItem", body=ITEM),
        "DELETE /items": operation("deleteItems"),
        "POST /items/filter": operation("filterItems", body=fields(name=TEXT)),
        "GET /items/{id}": operation("getItem", ID),
        "HEAD /items/{id}": operation("headItem", ID),
        "PUT /items/{id}": operation("putItem", ID, body=ITEM),
        "PATCH /items/{id}": operation("patchItem", ID, body=ITEM),
        "DELETE /items/{id}": operation("deleteItem", ID),
        "GET /cards/{card_number}": operation("getCard", parameter("card_number", "path")),
        "GET /auth.revoke": operation("revoke"),
    }
)
WRITES = {
    "createItem": {"name": "a"},
    "putItem": {"id": "1", "name": "a"},
    "patchItem": {"id": "1", "name": "a"},
    "deleteItem": {"id": "1"},
}


@asynccontextmanager
async def depot(folder, answer=lambda received: {}, document=SPEC, **options):
    """A gateway, and the server that it calls."""
    with Server(answer) as server:
        async with Gateway(saved(folder, document), base_url=server.url, **options) as gateway:
            yield gateway, server


def configured(folder, url, **api):
    """A configuration file for the command line."""
    settings = {"apis": {"depot": {"spec": str(saved(folder, SPEC)), "base_url": url, **api}}}
    return saved(folder, json.dumps(settings), "depot.yaml")


def in_turn(*replies):
    """Answers with these in order, and then with the last one for good."""
    waiting = list(replies)
    return lambda received: waiting.pop(0) if len(waiting) > 1 else waiting[0]


async def trail(gateway):
    return await audit.entries(gateway.store)


def stored_bytes(home):
    """Every stored file, the database's side files too."""
    return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
