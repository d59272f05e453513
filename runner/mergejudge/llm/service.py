"""A provider's HTTP API. Its SDK would take longer to import than all the rest of a run's own work."""

import json
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mergejudge.llm.endpoint import BrokeOff, CallFailed
from mergejudge.llm.model import Reply

if TYPE_CHECKING:
    import httpx2

PROBE_TIMEOUT = 12
CALL_TIMEOUT = 300


class Service:
    def __init__(self, base_url: str, headers: Mapping[str, str]) -> None:
        self.url = base_url.rstrip("/")
        self._headers = {"accept": "application/json", "content-type": "application/json", **headers}

    async def ask(self, path: str, body: object, read: Callable[[Any], Reply]) -> Reply:
        """Raises CallFailed."""
        return await self.post(path, body, {}, lambda response: read(response.json()))

    async def post(
        self, path: str, body: object, headers: Mapping[str, str], read: "Callable[[httpx2.Response], Reply]"
    ) -> Reply:
        import httpx2

        try:
            response = await self._client.post(self.url + path, content=json.dumps(body), headers=headers)
        except (httpx2.ReadError, httpx2.ReadTimeout, httpx2.RemoteProtocolError, httpx2.DecodingError) as error:
            raise BrokeOff(f"no answer ({type(error).__name__}: {error})") from None
        except httpx2.HTTPError as error:
            raise CallFailed(f"no answer ({type(error).__name__}: {error})", "moment") from None
        except (httpx2.InvalidURL, ValueError, OSError, ImportError) as error:  # a header, a proxy or a certificate
            raise CallFailed(f"no request can be made ({error})", "endpoint") from None
        if not response.is_success:
            raise CallFailed.from_status(response.status_code, response.text, response.headers)
        try:
            return read(response)
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            raise BrokeOff(f"the answer is not a model's reply ({error!r})") from None

    async def answers(self, path: str) -> bool:
        import httpx2

        try:
            await self._client.get(self.url + path, timeout=PROBE_TIMEOUT)
        except httpx2.HTTPError:
            return False
        return True

    async def close(self) -> None:
        if "_client" in vars(self):
            await self._client.aclose()

    @cached_property
    def _client(self) -> "httpx2.AsyncClient":
        import httpx2

        return httpx2.AsyncClient(
            headers=self._headers,
            timeout=httpx2.Timeout(CALL_TIMEOUT, connect=5),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            follow_redirects=True,
        )
