"""Lets the process exit cleanly while a daemon thread runs a model.

Python ends a daemon thread by unwinding its stack, and C++ code on that stack then aborts the process.
"""

import atexit
import concurrent.futures.thread  # noqa: F401  (the hub client needs it, and it cannot be imported during exit)
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_running = threading.RLock()
_open = threading.Event()
_open.set()


@contextmanager
def native_code() -> Iterator[None]:
    """Exit waits for this block, so keep it short and never nest it. Once exit begins, no thread enters."""
    if threading.current_thread() is not threading.main_thread():
        _open.wait()
    with _running:
        yield


@atexit.register
def _close() -> None:
    _open.clear()
    _running.acquire()
