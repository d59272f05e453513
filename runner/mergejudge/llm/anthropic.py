"""The provider for Anthropic's Messages API, whether at Anthropic, at a cloud or on a compatible server."""

from mergejudge.llm import messages_wire
from mergejudge.llm.accounts import Account
from mergejudge.llm.connection import Connection
from mergejudge.llm.forwarding import forward
from mergejudge.llm.model import Reply, Request

_FIRST_VERSION_WITH_BEARER_KEYS = "2026-10-21"


class AnthropicProvider:
    small = False

    def __init__(self, model: str, account: Account) -> None:
        self.origin = account.origin
        self._model = model
        self._key = account.key
        self._connection = Connection(account)

    async def send(self, request: Request) -> Reply:
        if relayed := request.relayed:
            version = relayed.headers.get("anthropic-version", _FIRST_VERSION_WITH_BEARER_KEYS)
            key = {"x-api-key": self._key} if self._key and version < _FIRST_VERSION_WITH_BEARER_KEYS else {}
            return await forward(self._connection, relayed.path, relayed, request.max_tokens, key)
        body = {"model": self._model, **messages_wire.body(request)}
        return await self._connection.post("/v1/messages", body, messages_wire)

    async def reachable(self) -> bool:
        return await self._connection.is_alive()

    async def close(self) -> None:
        await self._connection.close()
