"""Anthropic, and the gateways that copy it."""

from collections.abc import Mapping

from mergejudge.llm import messages_wire
from mergejudge.llm.forwarding import forward
from mergejudge.llm.model import Reply, Request
from mergejudge.llm.service import Service

API_VERSION = "2026-10-21"


class AnthropicProvider:
    small = False

    def __init__(self, model: str, key: str, base_url: str | None, headers: Mapping[str, str]) -> None:
        self._model, self._key = model, key
        own = {"authorization": f"Bearer {key}", "anthropic-version": API_VERSION}
        self._service = Service(base_url or "https://api.anthropic.com", {**own, **headers})
        self.origin = self._service.url

    async def send(self, request: Request) -> Reply:
        if relayed := request.relayed:
            # An older version of the API takes the key under another name.
            key = (
                {"x-api-key": self._key} if relayed.headers.get("anthropic-version", API_VERSION) < API_VERSION else {}
            )
            return await forward(self._service, relayed.path, request, key)
        body = {"model": self._model, **messages_wire.body(request)}
        return await self._service.ask("/v1/messages", body, messages_wire.reply)

    async def reachable(self) -> bool:
        return await self._service.answers("/v1/models")

    async def close(self) -> None:
        await self._service.close()
