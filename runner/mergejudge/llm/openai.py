"""The provider for OpenAI, Azure and compatible servers.

It uses Chat Completions, and switches to the Responses API when a model's error says to.
"""

import re

from mergejudge.llm import accounts, chat_wire, responses_wire
from mergejudge.llm.connection import Connection
from mergejudge.llm.failures import CallFailed, Cause
from mergejudge.llm.forwarding import forward
from mergejudge.llm.model import Reply, Request

# Older models and other servers cache a common prefix without being asked.
_NEEDS_CACHE_MARK = re.compile(r"gpt-(5\.[6-9]|[6-9])")
_UNKNOWN_FIELD = re.compile(r"unknown|unrecognized|unexpected|not permitted|extra_forbidden", re.IGNORECASE)


class OpenAIProvider:
    small = False

    def __init__(self, model: str, account: accounts.Account, token_field: str) -> None:
        self.origin = account.origin
        self._model = model
        self._token_field = token_field
        self._connection = Connection(account)
        is_marked = self.origin == accounts.OPENAI_URL and _NEEDS_CACHE_MARK.match(model)
        self._cache_mark = {"prompt_cache_breakpoint": {"mode": "explicit"}} if is_marked else {}
        self._needs_responses_api: set[bool] = set()  # True: for requests with tools. False: for those without

    async def send(self, request: Request) -> Reply:
        if relayed := request.relayed:
            path = relayed.path.removeprefix("/v1")
            return await forward(self._connection, path, relayed, request.max_tokens, {}, self._token_field)
        if bool(request.tools) not in self._needs_responses_api:
            try:
                return await self._chat(request)
            except CallFailed as failure:
                if failure.cause not in (Cause.REQUEST, Cause.ENDPOINT) or "v1/responses" not in str(failure):
                    raise
                self._needs_responses_api.add(bool(request.tools))
        frame = {"model": self._model, "max_output_tokens": request.max_tokens}
        body = responses_wire.body(request, self._cache_mark) | frame
        return await self._connection.post("/responses", body, responses_wire)

    async def reachable(self) -> bool:
        return await self._connection.is_alive()

    async def close(self) -> None:
        await self._connection.close()

    async def _chat(self, request: Request) -> Reply:
        if request.tools and request.schema and self.origin != accounts.OPENAI_URL:
            # A server that enforces the schema with a grammar would never call a tool.
            request = request.with_the_schema_in_the_prompt()
        field = self._token_field
        body = chat_wire.body(request, self._cache_mark) | {"model": self._model, field: request.max_tokens}
        try:
            return await self._connection.post("/chat/completions", body, chat_wire)
        except CallFailed as failure:
            is_unknown = (
                failure.cause is Cause.REQUEST and field in str(failure) and _UNKNOWN_FIELD.search(str(failure))
            )
            if field == "max_tokens" or not is_unknown:
                raise
            self._token_field = "max_tokens"
            return await self._chat(request)
