"""Runs inside a sandbox: an HTTP server on loopback that prints each request, and reads the response from stdin.

It needs only the standard library of Python 3.8.
"""

from __future__ import annotations

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from queue import Queue
from typing import Any

_numbers = count()
_writing = threading.Lock()
_waiting: dict[int, Queue[Any]] = {}


def _send(message: object) -> None:
    with _writing:
        print(json.dumps(message), flush=True)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode(errors="replace")
        headers = {name.lower(): value for name, value in self.headers.items()}
        number = next(_numbers)
        _waiting[number] = Queue()
        _send({"id": number, "method": self.command, "path": self.path, "headers": headers, "body": body})
        answer = _waiting[number].get()
        del _waiting[number]
        content = answer["body"].encode()
        self.send_response(answer["status"])
        self.send_header("content-type", answer["type"])
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *_: Any) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def server_bind(self) -> None:
        self.socket.bind(self.server_address)  # the default looks up the host's name, and may wait for DNS


def main() -> None:
    sys.stdin.readline()  # what is printed before the runner listens can be lost
    server = _Server(("127.0.0.1", 0), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    _send({"port": server.socket.getsockname()[1]})
    for answer in map(json.loads, sys.stdin):
        _waiting[answer["id"]].put(answer)


if __name__ == "__main__":
    main()
