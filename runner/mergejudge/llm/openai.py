"""OpenAI, and the servers that copy it. Its newer models refuse tools in chat completions, and say where to go."""

import re
from collections.abc import Mapping

from mergejudge.llm import chat_wire, responses_wire
from mergejudge.llm.endpoint import CallFailed
from mergejudge.llm.forwarding import forward
from mergejudge.llm.model import Reply, Request
from mergejudge.llm.service import Service

OWN_URL = "https://api.openai.com/v1"
_MARKS_ITS_CACHE = re.compile(r"gpt-(5\.[6-9]|[6-9])")  # older models, and other servers, find a common prefix unasked


class OpenAIProvider:
    small = False

    def __init__(
        self, model: str, key: str, base_url: str | None, headers: Mapping[str, str], token_field: str
    ) -> None:
        self._model, self._token_field = model, token_field
        self._service = Service(base_url or OWN_URL, {"authorization": f"Bearer {key}", **headers})
        self.origin = self._service.url
        is_marked = self.origin == OWN_URL and _MARKS_ITS_CACHE.match(model)
        self._cache_mark = {"prompt_cache_breakpoint": {"mode": "explicit"}} if is_marked else {}
        self._redirected: set[bool] = set()  # requests with tools, or without

    async def send(self, request: Request) -> Reply:
        if request.relayed:
            return await forward(
                self._service, request.relayed.path.removeprefix("/v1"), request, {}, self._token_field
            )
        if bool(request.tools) not in self._redirected:
            frame = {"model": self._model, self._token_field: request.max_tokens}
            try:
                body = chat_wire.body(request, self._cache_mark) | frame
                return await self._service.ask("/chat/completions", body, chat_wire.reply)
            except CallFailed as failure:
                if failure.scope == "moment" or "v1/responses" not in str(failure):
                    raise
                self._redirected.add(bool(request.tools))
        frame = {"model": self._model, "max_output_tokens": request.max_tokens}
        body = responses_wire.body(request, self._cache_mark) | frame
        return await self._service.ask("/responses", body, responses_wire.reply)

    async def reachable(self) -> bool:
        return await self._service.answers("/models")

    async def close(self) -> None:
        await self._service.close()
