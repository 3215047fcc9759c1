"""Runs the real command in its own process."""

import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "gateway"]


def gateway(*args, stdin="", env=None, cwd=None, timeout=120):
    """By default it runs in the test's own folder, away from any config.yaml."""
    done = subprocess.run(
        [*COMMAND, *map(str, args)],
        input=stdin,
        env=os.environ | (env or {}),
        cwd=cwd or os.path.dirname(os.environ["GATEWAY_HOME"]),
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done
