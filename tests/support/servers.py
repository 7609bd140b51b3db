"""Small real HTTP servers on loopback."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import uvicorn

from app.http_server import address, bind, server_config


@dataclass
class Received:
    method: str
    path: str
    headers: Message
    body: bytes
    at: float = field(default_factory=time.monotonic)

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Answer:
    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)


DROP = object()
"""As an answer: close the connection without a word."""


class Server:
    """Records each request and answers it with `self.answer(request)`, which a test may replace."""

    def __init__(self, tls=None):
        self.requests = []
        owner = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self):
                with suppress(ConnectionError):
                    super().handle()

            def respond(self):
                length = int(self.headers.get("Content-Length", 0))
                request = Received(self.command, self.path, self.headers, self.rfile.read(length))
                whole = len(request.body) == length
                owner.requests += [request] if whole else []
                answer = owner.answer(request) if whole else DROP
                if answer is DROP:
                    self.close_connection = True
                    return
                body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
                self.send_response_only(answer.status)
                usual = {"Content-Type": "application/json", "Date": self.date_time_string()}
                for name, value in (usual | answer.headers).items():
                    self.send_header(name, value)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)

            do_GET = do_HEAD = do_POST = do_PUT = respond

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def answer(self, request):
        return Answer(202, {})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


@contextmanager
def serving(app):
    """Run an ASGI application under uvicorn, and give its address."""
    with bind("127.0.0.1", 0) as bound:
        server = uvicorn.Server(server_config(app, lifespan="off"))
        thread = threading.Thread(target=server.run, args=([bound],), daemon=True)
        thread.start()
        try:
            yield address(bound)
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


def eventually(condition, seconds=30):
    """Wait for a condition to give something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result
