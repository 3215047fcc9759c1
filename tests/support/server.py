"""A loopback server that records what it receives."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl


@dataclass
class Received:
    method: str
    target: str
    headers: dict
    body: bytes
    wire: object = field(repr=False)
    """The socket's file, for a handler that writes its own answer."""

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return parse_qsl(self.target.partition("?")[2], keep_blank_values=True)

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    body: object = None
    """Bytes and text are sent as they are, and anything else as JSON."""
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG_UP = object()


class Server(ThreadingHTTPServer):
    """`answer(received)` gives a Reply, a bare body, or HANG_UP. A dict of answers by path will do too."""

    request_queue_size = 256

    def __init__(self, answer=lambda received: {}, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer if callable(answer) else lambda got: answer.get(got.path, Reply(status=404))
        self.requests = []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self._answer
        raise AttributeError(name)

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass

    def _answer(self):
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        self.server.requests.append(received := Received(self.command, self.path, headers, body, self.wfile))
        reply = self.server.answer(received)
        if reply is HANG_UP:
            self.close_connection = True
            return
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        content, kind = reply.body or b"", "application/octet-stream"
        if isinstance(reply.body, str):
            content, kind = reply.body.encode(), "text/plain; charset=utf-8"
        elif not isinstance(reply.body, bytes | None):
            content, kind = json.dumps(reply.body).encode(), "application/json"
        self.send_response(reply.status)
        for name, value in ({"Content-Type": kind, "Content-Length": len(content)} | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)
