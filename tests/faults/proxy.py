"""Stands between the runner and one HTTP server, counts its calls, and spoils the chosen ones."""

import re
import socket
import threading
from contextlib import suppress

_REQUEST = re.compile(rb"(GET|POST|PUT|PATCH|DELETE|HEAD) /\S* HTTP/1")
_HAS_NO_BODY = re.compile(rb"^HTTP/1.. [23]04|\ncontent-length: 0\b", re.IGNORECASE)
GARBAGE = [b"{}", b"[]", b"null", b'{"Id": 1, "content": 2, "ExitCode": "x"}', b"<html>", b"\xff\x00\x01\x02" * 9]


class Proxy:
    def __init__(self, upstream, fault, kill):
        """`upstream` is a port on loopback, or the path of a socket."""
        self.calls, self.sent, self.lifted = 0, bytearray(), threading.Event()
        self.hits = []  # the calls that were spoilt, as in "POST /v1/messages"
        self._upstream, self._fault, self._kill, self._lock = upstream, fault, kill, threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        _start(self._accept)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        while True:
            _start(self._forward, self._listener.accept()[0])

    def _forward(self, client):
        is_tcp = isinstance(self._upstream, int)
        server = socket.socket(socket.AF_INET if is_tcp else socket.AF_UNIX)
        spoilt = []  # the call whose answer is to be spoilt, once there is one
        server.connect(("127.0.0.1", self._upstream) if is_tcp else self._upstream)
        _start(self._answer, server, client, spoilt)
        try:
            while data := client.recv(1 << 16):
                self.sent += data[:2000]
                if _REQUEST.match(data) and self._is_chosen(data):
                    call = data.partition(b" HTTP/1")[0].decode()
                    if self._fault.kind == "kill":
                        self._kill()
                        self.hits.append(call)
                    elif self._fault.takes_effect:
                        spoilt.append(call)
                    else:
                        return self._spoil(client, call, b"")
                server.sendall(data)
        finally:
            _end(server, client)

    def _is_chosen(self, request):
        fault = None if self.lifted.is_set() else self._fault
        if fault and not re.match(fault.about, request):
            return False
        with self._lock:
            self.calls += 1
            return fault and fault.hits(self.calls)

    def _answer(self, server, client, spoilt):
        try:
            while data := server.recv(1 << 16):
                if spoilt:
                    return self._spoil(client, spoilt[0], data)
                client.sendall(data)
        finally:
            _end(client)

    def _spoil(self, client, call, answer):
        fault = self._fault
        if fault.kind in ("error", "garbage"):
            status = [500, 503, 429, 404, 400, 401, 403][fault.variant % 7] if fault.kind == "error" else 200
            body = GARBAGE[fault.variant % len(GARBAGE)]
            head = f"HTTP/1.1 {status} X\r\nRetry-After: 0\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
            client.sendall(head.encode() + body)
        else:
            head, gap, body = answer.partition(b"\r\n\r\n")
            client.sendall(head[: len(head) // 2] if _HAS_NO_BODY.search(head) else head + gap + body[: len(body) // 2])
        if not self.lifted.is_set():
            self.hits.append(call)
        if fault.kind == "hang":
            self.lifted.wait()


def _start(function, *args):
    def run():
        with suppress(OSError):
            function(*args)

    threading.Thread(target=run, daemon=True).start()


def _end(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
