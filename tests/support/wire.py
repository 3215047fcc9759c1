"""Calls the one tool of a small spec, and shows what reached a real socket."""

import email
import email.policy
from contextlib import asynccontextmanager

from gateway import Gateway
from tests.support.server import Server
from tests.support.specs import operation, saved, spec


class Wire:
    def __init__(self, server, folder):
        self.server, self.folder = server, folder

    @asynccontextmanager
    async def opened(self, document, **options):
        options.setdefault("base_url", self.server.url)
        async with Gateway(saved(self.folder, document), yes=True, **options) as gateway:
            yield gateway

    async def attempt(self, gateway, arguments, tool="act", **more):
        """The result, and the request if one was sent."""
        self.server.requests.clear()
        result = await gateway.call(tool, arguments, **more)
        assert len(self.server.requests) == result.ok, result.text
        return result, self.server.requests[0] if result.ok else None

    async def sent(self, document, arguments, **options):
        async with self.opened(document, **options) as gateway:
            result, request = await self.attempt(gateway, arguments)
        assert request, result.error
        return request

    async def refusal(self, document, arguments, outcome="invalid", **options):
        async with self.opened(document, **options) as gateway:
            result, _ = await self.attempt(gateway, arguments)
        assert result.outcome == outcome
        return result.error


def open_wire(tmp_path):
    """For `pytest.fixture`."""
    with Server() as server:
        yield Wire(server, tmp_path)


def taking(*parameters, place="GET /x", version="3.1.1", **more):
    return spec({place: operation("act", *parameters, **more)}, openapi=version)


def posting(schema, media_type="application/json", *parameters, required=True, version="3.1.1", **media):
    body = {"required": required, "content": {media_type: {"schema": schema, **media}}}
    return taking(*parameters, place="POST /x", version=version, requestBody=body)


def swagger(*parameters, place="GET /x", **more):
    document = taking(*parameters, place=place, **more)
    del document["openapi"]
    return document | {"swagger": "2.0"}


def array(items, **more):
    return {"type": "array", "items": items, **more}


def parts(request):
    """`(name, filename, media type, content)` for each part."""
    head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
    message = email.message_from_bytes(head + request.body, policy=email.policy.HTTP)
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part.get_content_type(),
            part.get_payload(decode=True),
        )
        for part in message.iter_parts()
    ]
