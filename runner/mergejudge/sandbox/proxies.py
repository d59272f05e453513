"""Sets the proxy variables for a sandbox with a network: without the password, and at an address that it can reach."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from mergejudge.sandbox.forwarder import Forwarder, Proxy

PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
_OWN_HOSTS = ("localhost", "127.0.0.1", "::1")  # servers that tests start, and the relay to the model


@dataclass(frozen=True)
class RunnerAddress:
    """Where a sandbox can reach the runner."""

    address: str  # to listen on
    host: str  # its name in the sandbox


def proxies_in(environ: Mapping[str, str]) -> dict[str, Proxy]:
    """Each proxy under its lower-case and upper-case variable, because programs differ in which they read."""
    found = {}
    for name in PROXY_VARIABLES:
        with suppress(ValueError):
            found[name] = Proxy.parse(environ.get(name) or environ.get(name.swapcase(), ""))
    return found


class Proxies:
    def __init__(
        self,
        environ: Mapping[str, str],
        find_runner: Callable[[], Awaitable[RunnerAddress]] | None,
        *,
        shares_loopback: bool = False,
    ) -> None:
        """Without `find_runner` nothing is forwarded, so the sandbox can use neither a login nor our loopback."""
        self._proxies = proxies_in(environ)
        self._find_runner = find_runner
        self._shares_loopback = shares_loopback
        hosts = ",".join(environ.get(name, "") for name in ("no_proxy", "NO_PROXY")).replace(",", " ").split()
        self._no_proxy = "*" if "*" in hosts else ",".join(dict.fromkeys([*hosts, *_OWN_HOSTS]))
        self._forwarders: list[Forwarder] = []
        self._variables: dict[str, str] | None = None
        self._starting = asyncio.Lock()

    @classmethod
    def on_this_machine(cls, environ: Mapping[str, str]) -> Self:
        async def find_runner() -> RunnerAddress:
            return RunnerAddress("127.0.0.1", "127.0.0.1")

        return cls(environ, find_runner, shares_loopback=True)

    async def variables(self) -> dict[str, str]:
        async with self._starting:
            if self._variables is None:
                urls = {proxy: await self._url(proxy) for proxy in set(self._proxies.values())}
                self._variables = {name: url for name, proxy in self._proxies.items() if (url := urls[proxy])}
                if self._variables:
                    self._variables |= {"no_proxy": self._no_proxy, "NO_PROXY": self._no_proxy}
            return self._variables

    async def close(self) -> None:
        for forwarder in self._forwarders:
            await forwarder.close()

    async def _url(self, proxy: Proxy) -> str | None:
        is_reachable = self._shares_loopback or not proxy.is_on_loopback
        if self._find_runner and proxy.speaks_http and (proxy.login or not is_reachable):
            runner = await self._find_runner()
            forwarder = Forwarder(proxy)
            with suppress(OSError):  # the engine is on another machine
                url = await forwarder.start(runner.address, runner.host)
                self._forwarders.append(forwarder)
                return url
        return proxy.url if is_reachable else None
