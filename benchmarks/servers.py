"""Starts a server process on loopback, waits for it, and stops it."""

import os
import secrets
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

START_SECONDS = 240


def free_port() -> int:
    """Below the range that the system hands out, so that nothing takes it while a server starts."""
    while True:
        port = 20_000 + secrets.randbelow(12_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def origin(port: int) -> str:
    return f"http://127.0.0.1:{port}"


@contextmanager
def running(command: Sequence[str | Path], ready_url: str, **options: Any) -> Iterator[int]:
    """Yields the process id once `ready_url` gives any answer. `options` go to Popen."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **options
        )
        try:
            if not _comes_up(process, ready_url):
                log.seek(0)
                output = log.read()[-3000:].decode(errors="replace")
                raise RuntimeError(f"{command[0]} did not answer at {ready_url}:\n{output}")
            yield process.pid
        finally:
            # Its data is throwaway, and the group includes any workers that it forked.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _comes_up(process: subprocess.Popen[bytes], url: str) -> bool:
    deadline = time.monotonic() + START_SECONDS
    with httpx.Client(trust_env=False) as client:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError), client.stream("GET", url):
                return True
            time.sleep(0.1)
    return False
