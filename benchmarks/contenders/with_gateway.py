"""Usage: call SPEC BASE_URL JOB. Validation and the audit trail are on, as they are by default."""

import asyncio
import sys
from contextlib import AsyncExitStack
from typing import Any

from benchmarks.contenders.common import time_calls
from gateway import Gateway


async def calls(spec: str, base_url: str, job: str) -> None:
    async with AsyncExitStack() as stack:
        gateway = await stack.enter_async_context(Gateway(spec, base_url=base_url, yes=True))

        async def call(tool: str, arguments: Any) -> str:
            result = await gateway.call(tool, arguments)
            if not result.ok:
                raise RuntimeError(result.text)
            return result.text

        await time_calls(job, call, stack.aclose)


if __name__ == "__main__":
    asyncio.run(calls(*sys.argv[2:]))
