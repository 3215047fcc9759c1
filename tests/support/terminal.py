"""Runs the command on a pseudo-terminal, and keeps the screen that a person would see."""

import os
import select
import subprocess
import time

import pyte

from tests.support.command import COMMAND

ROWS, COLUMNS = 80, 120


class Terminal:
    def __init__(self, *args, env=None):
        import pty
        import termios

        self._main, child = pty.openpty()
        termios.tcsetwinsize(child, (ROWS, COLUMNS))
        self.process = subprocess.Popen(
            [*COMMAND, *map(str, args)],
            env=os.environ | {"TERM": "xterm"} | (env or {}),
            cwd=os.path.dirname(os.environ["GATEWAY_HOME"]),
            preexec_fn=lambda: os.login_tty(child),
        )
        os.close(child)
        self.raw = b""
        self._screen = pyte.Screen(COLUMNS, ROWS)
        self._screen.write_process_input = self.type
        self._stream = pyte.ByteStream(self._screen)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._main)

    @property
    def screen(self):
        return "\n".join(line.rstrip() for line in self._screen.display).rstrip()

    def type(self, text):
        os.write(self._main, text.encode())

    def wait_until(self, holds):
        give_up = time.monotonic() + 60
        while not holds():
            assert time.monotonic() < give_up, self.screen
            if select.select([self._main], [], [], 0.05)[0]:
                try:
                    data = os.read(self._main, 65536)
                except OSError:  # the process has ended
                    continue
                self.raw += data
                self._stream.feed(data)

    def answer(self, prompt, text):
        """Types once the screen ends in that prompt, and waits for the line to be taken."""
        self.wait_until(lambda: self.screen.endswith(prompt))
        before = self.screen
        self.type(text)
        self.wait_until(lambda: self.screen != before or self.process.poll() is not None)

    def finish(self):
        self.wait_until(lambda: self.process.poll() is not None)
        return self.process.returncode
