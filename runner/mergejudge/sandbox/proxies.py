"""The proxy variables for a sandbox with a network: with no password, and with an address that it reaches."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from mergejudge.sandbox.forwarder import Forwarder, Proxy

PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
_OWN_HOSTS = ("localhost", "127.0.0.1", "::1")  # servers that tests start, and the relay to the model


@dataclass(frozen=True)
class MeetingPoint:
    """Where a sandbox can reach the runner."""

    address: str  # to listen on
    host: str  # its name in the sandbox


def proxies_in(environ: Mapping[str, str]) -> dict[str, Proxy]:
    """Under both spellings, since programs differ in which they read."""
    found = {}
    for name in PROXY_VARIABLES:
        with suppress(ValueError):
            found[name] = Proxy.parse(environ.get(name) or environ.get(name.swapcase(), ""))
    return found


class Proxies:
    def __init__(
        self,
        environ: Mapping[str, str],
        meet: Callable[[], Awaitable[MeetingPoint]] | None,
        *,
        shares_loopback: bool = False,
    ) -> None:
        """Without `meet` nothing is forwarded: the sandbox gets the use of neither a login nor our loopback."""
        self._proxies, self._meet, self._shares_loopback = proxies_in(environ), meet, shares_loopback
        hosts = ",".join(environ.get(name, "") for name in ("no_proxy", "NO_PROXY")).replace(",", " ").split()
        self._no_proxy = "*" if "*" in hosts else ",".join(dict.fromkeys([*hosts, *_OWN_HOSTS]))
        self._forwarders: list[Forwarder] = []
        self._variables: dict[str, str] | None = None
        self._starting = asyncio.Lock()

    @classmethod
    def on_this_machine(cls, environ: Mapping[str, str]) -> Self:
        async def meet() -> MeetingPoint:
            return MeetingPoint("127.0.0.1", "127.0.0.1")

        return cls(environ, meet, shares_loopback=True)

    async def variables(self) -> dict[str, str]:
        async with self._starting:
            if self._variables is None:
                urls = {proxy: await self._url(proxy) for proxy in set(self._proxies.values())}
                found = {name: url for name, proxy in self._proxies.items() if (url := urls[proxy])}
                self._variables = found and found | dict.fromkeys(("no_proxy", "NO_PROXY"), self._no_proxy)
            return self._variables

    async def close(self) -> None:
        for forwarder in self._forwarders:
            await forwarder.close()

    async def _url(self, proxy: Proxy) -> str | None:
        is_reached = self._shares_loopback or not proxy.is_on_loopback
        if self._meet and proxy.speaks_http and (proxy.login or not is_reached):
            point, forwarder = await self._meet(), Forwarder(proxy)
            with suppress(OSError):  # the engine is on another machine
                url = await forwarder.start(point.address, point.host)
                self._forwarders.append(forwarder)
                return url
        return proxy.url if is_reached else None
