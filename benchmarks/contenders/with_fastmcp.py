"""Usage: export|stdio SPEC BASE_URL, call SPEC BASE_URL JOB, or http SPEC BASE_URL PORT."""

import asyncio
import sys
from typing import Any

import httpx2
from fastmcp import FastMCP  # type: ignore[import-not-found]

from benchmarks.contenders.common import load_spec, print_manifest, time_calls


def main(mode: str, spec: str, base_url: str, detail: str = "") -> None:
    client = httpx2.AsyncClient(base_url=base_url)
    server = FastMCP.from_openapi(load_spec(spec), client=client)

    async def call(tool: str, arguments: Any) -> str:
        return str((await server.call_tool(tool, arguments)).content[0].text)

    if mode == "export":
        print_manifest((t.name, t.description, t.parameters) for t in asyncio.run(server.list_tools()))
    elif mode == "call":
        asyncio.run(time_calls(detail, call, client.aclose))
    elif mode == "stdio":
        server.run(show_banner=False)
    else:
        import uvicorn

        # Its fastest settings: uvloop, no sessions, plain JSON replies and no access log.
        app = server.http_app(stateless_http=True, json_response=True)
        uvicorn.run(app, host="127.0.0.1", port=int(detail), log_level="warning", access_log=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
