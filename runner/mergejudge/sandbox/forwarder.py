"""Forwards a sandbox's traffic to a proxy that needs a password, or that listens on the runner's loopback."""

import asyncio
import base64
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, unquote_to_bytes, urlsplit

CONNECT_TIMEOUT = 30
_LOOPBACK = re.compile(r"(.*\.)?localhost|127\.[\d.]+|0\.0\.0\.0|::1?")


@dataclass(frozen=True)
class Proxy:
    url: str  # without the login
    scheme: str
    host: str
    port: int
    login: str = field(repr=False)  # as it was written

    @classmethod
    def parse(cls, written: str) -> Self:
        """A password may hold any character unescaped. Raises ValueError."""
        written = written.strip()
        scheme = re.match(r"(?:([A-Za-z]\w*)://)?", written)
        assert scheme
        login, _, place = written[scheme.end() :].rpartition("@")
        url = urlsplit(f"{scheme[1] or 'http'}://{place}")
        if not url.hostname:
            raise ValueError("no host")
        port = url.port or (443 if url.scheme == "https" else 80)
        return cls(f"{url.scheme}://{url.netloc}", url.scheme, url.hostname, port, login)

    @property
    def secrets(self) -> list[str]:
        """A login with no password is a token."""
        password = self.login.partition(":")[2] or self.login.rstrip(":")
        return [password, unquote(password)]

    @property
    def is_on_loopback(self) -> bool:
        return bool(_LOOPBACK.fullmatch(self.host))

    @property
    def speaks_http(self) -> bool:
        return self.scheme in ("http", "https")


class Forwarder:
    """A small proxy in the runner. Other containers can reach it too, so it has its own password for this run."""

    def __init__(self, proxy: Proxy) -> None:
        self._proxy = proxy
        self._login = f"mergejudge:{secrets.token_hex(16)}"
        self._connections: set[asyncio.Task[None]] = set()

    async def start(self, address: str, host: str) -> str:
        """Returns its URL under the name `host`. Raises OSError."""
        self._server = await asyncio.start_server(self._accept, address, 0)
        return f"http://{self._login}@{host}:{self._server.sockets[0].getsockname()[1]}"

    async def close(self) -> None:
        self._server.close()
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.ensure_future(self._serve(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, asyncio.LimitOverrunError):
            request, *headers = (await reader.readuntil(b"\r\n\r\n")).removesuffix(b"\r\n\r\n").split(b"\r\n")
            logins = (each.split()[-1] for each in headers if each.lower().startswith(b"proxy-authorization:"))
            if not secrets.compare_digest(next(logins, b""), _encoded(self._login)):
                writer.write(
                    _error_response("407 Proxy Authentication Required", 'Proxy-Authenticate: Basic realm="proxy"')
                )
            elif request.upper().startswith(b"TRACE"):  # the response would echo the proxy's login
                writer.write(_error_response("405 Method Not Allowed"))
            else:
                await self._forward(self._with_the_login(request, headers), reader, writer)

    def _with_the_login(self, request: bytes, headers: list[bytes]) -> bytes:
        kept = [each for each in headers if not re.match(rb"(?i)(proxy-authorization|(proxy-)?connection):", each)]
        if self._proxy.login:
            kept.append(b"Proxy-Authorization: Basic " + _encoded(self._proxy.login))
        if not request.startswith(b"CONNECT "):  # a second request on this connection would lack the login
            kept.append(b"Connection: close")
        return b"\r\n".join([request, *kept, b"", b""])

    async def _forward(self, head: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        proxy = self._proxy
        try:
            connecting = asyncio.open_connection(proxy.host, proxy.port, ssl=proxy.scheme == "https" or None)
            from_proxy, to_proxy = await asyncio.wait_for(connecting, CONNECT_TIMEOUT)
        except (OSError, ValueError):
            writer.write(_error_response("502 Bad Gateway"))
            return
        to_proxy.write(head)
        sending = asyncio.ensure_future(_copy(reader, to_proxy))
        try:
            await _copy(from_proxy, writer)
        finally:
            sending.cancel()
            to_proxy.close()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await reader.read(1 << 16):
            writer.write(chunk)
            await writer.drain()
        if writer.can_write_eof():
            writer.write_eof()
            return
    writer.close()


def _encoded(login: str) -> bytes:
    return base64.b64encode(unquote_to_bytes(login if ":" in login else f"{login}:"))


def _error_response(status: str, *headers: str) -> bytes:
    return "\r\n".join([f"HTTP/1.1 {status}", *headers, "Content-Length: 0", "Connection: close", "", ""]).encode()
