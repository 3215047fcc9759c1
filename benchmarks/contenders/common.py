"""What the Python contenders share. It imports nothing that would add to their start-up."""

import json
import sys
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Any


def load_spec(path: str) -> Any:
    with open(path, "rb") as file:
        if path.endswith(".json"):
            return json.load(file)
        import yaml

        return yaml.load(file, yaml.CSafeLoader)


def print_manifest(tools: Iterable[tuple[str, str | None, Any]]) -> None:
    manifest = [{"name": name, "description": text, "parameters": schema} for name, text, schema in tools]
    sys.stdout.write(json.dumps(manifest, default=str))


async def time_calls(
    job_text: str,
    call: Callable[[str, Any], Awaitable[str]],
    finish: Callable[[], Awaitable[object]],
) -> None:
    """Prints the CPU seconds of one call and its text. `finish` is timed, so that deferred work counts."""
    job = json.loads(job_text)
    for _ in range(job["warm_up"]):
        await call(job["tool"], job["arguments"])
    start = time.process_time()
    for _ in range(job["count"]):
        text = await call(job["tool"], job["arguments"])
    await finish()
    print(json.dumps({"cpu": (time.process_time() - start) / job["count"], "text": text}))
