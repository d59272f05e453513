"""Chat completions: OpenAI's own, and the route that Gemini, OpenRouter, Ollama and vLLM share."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from mergejudge.domain import Usage
from mergejudge.llm.endpoint import CallFailed
from mergejudge.llm.model import Attachment, Reply, Request, ToolCall, ToolResults
from mergejudge.llm.service import Service
from mergejudge.nested import at

_PROPER_ENDS = ("stop", "tool_calls", "function_call", "end_turn", "eos", "length", "content_filter")


class OpenAIProvider:
    small = False

    def __init__(
        self, model: str, key: str, base_url: str | None, headers: Mapping[str, str], token_field: str
    ) -> None:
        self._model, self._token_field = model, token_field
        self._service = Service(base_url or "https://api.openai.com/v1", {"authorization": f"Bearer {key}", **headers})
        self.origin = self._service.url

    async def send(self, request: Request) -> Reply:
        # The provider caches a common prefix by itself, and the skill or the judge's instructions come first.
        body = {"model": self._model, "messages": list(_turns(request)), self._token_field: request.max_tokens}
        if request.tools:
            functions = [
                {"name": tool.name, "description": tool.description, "parameters": tool.schema}
                for tool in request.tools
            ]
            body["tools"] = [{"type": "function", "function": function} for function in functions]
        if request.schema:
            schema = {"name": "reply", "schema": request.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return await self._service.ask("/chat/completions", body, _reply)

    async def reachable(self) -> bool:
        return await self._service.answers("/models")

    async def close(self) -> None:
        await self._service.close()


def _turns(request: Request) -> Iterator[Any]:
    if request.system:
        yield {"role": "system", "content": request.system}
    for number, message in enumerate(request.messages):
        if isinstance(message, Reply):
            yield message.wire
        elif isinstance(message, ToolResults):
            yield from ({"role": "tool", "tool_call_id": id_, "content": text} for id_, text in message.by_call)
            if message.attachments:  # a tool's own turn takes only text
                yield {"role": "user", "content": [part for each in message.attachments for part in _attached(each)]}
        elif number == 0 and request.attachments:
            parts = [part for each in request.attachments for part in _attached(each)]
            yield {"role": "user", "content": [{"type": "text", "text": message}, *parts]}
        else:
            yield {"role": "user", "content": message}


def _attached(file: Attachment) -> list[Any]:
    url = f"data:{file.media_type};base64,{file.base64}"
    image = {"type": "image_url", "image_url": {"url": url}}
    document = {"type": "file", "file": {"filename": "document.pdf", "file_data": url}}
    return [{"type": "text", "text": file.name}, image if file.is_image else document]


def _reply(completion: Any) -> Reply:
    [choice, *_] = completion.get("choices") or [{}]
    reason = choice.get("finish_reason")
    if str(reason).lower() not in _PROPER_ENDS:  # routers report a failure during generation with status 200
        raise CallFailed(f"the answer broke off ({completion.get('error', reason)})", "moment")
    message, usage = choice["message"], completion.get("usage")
    refused = bool(message.get("refusal")) or reason == "content_filter"
    finished = not refused and reason != "length"
    if not isinstance(text := message.get("content") or message.get("refusal") or "", str):
        raise TypeError("its content is not text")
    return Reply(
        text=text,
        stop="done" if finished else "refused" if refused else "cut off",
        tool_calls=[
            ToolCall(call["id"], call["function"]["name"], _arguments(call["function"]["arguments"]))
            for call in message.get("tool_calls") or []
            if finished
        ],
        usage=Usage(
            input_tokens=at(usage, "prompt_tokens") or 0,
            output_tokens=at(usage, "completion_tokens") or 0,
            cache_read_tokens=at(usage, "prompt_tokens_details", "cached_tokens") or 0,
            cache_write_tokens=at(usage, "prompt_tokens_details", "cache_write_tokens") or 0,
        ),
        wire=message,
    )


def _arguments(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
