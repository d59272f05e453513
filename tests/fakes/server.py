"""A JSON server on loopback."""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Response:
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


class Refused(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


def require(condition, message, status=400):
    if not condition:
        raise Refused(status, message)


class Server:
    tls = None

    def __enter__(self):
        self.closing = threading.Event()
        self.refusals = []
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                raw = self.rfile.read(int(self.headers.get("content-length", 0)))
                is_json = raw and not re.search("git|form", self.headers.get("content-type", ""))
                try:
                    response = owner.handle(
                        self.command, self.path, self.headers, json.loads(raw) if is_json else raw or None
                    )
                except Refused as refusal:
                    owner.refusals.append(str(refusal))
                    response = Response(refusal.status, {"message": str(refusal), "error": {"message": str(refusal)}})
                body = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
                with suppress(ConnectionError):
                    self.send_response(response.status)
                    for name, value in {"content-type": "application/json", **response.headers}.items():
                        self.send_header(name, value)
                    self.send_header("content-length", str(len(body)))
                    self.end_headers()
                    self.wfile.write(body)

            do_GET = do_POST = do_PATCH = do_DELETE = do_CONNECT = answer

            def log_message(self, *_):
                pass

        class Roomy(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Roomy(("127.0.0.1", 0), Handler)
        if self.tls:
            self._server.socket = self.tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
