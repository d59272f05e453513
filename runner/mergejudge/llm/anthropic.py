"""The Messages API. No sampling, thinking, prefill or forced tool: current models refuse those."""

from collections.abc import Mapping
from typing import Any

from mergejudge.domain import Usage
from mergejudge.llm.model import Attachment, Message, Reply, Request, ToolCall, ToolResults
from mergejudge.llm.service import Service

API_VERSION = "2026-10-21"
_CACHED = {"cache_control": {"type": "ephemeral"}}


class AnthropicProvider:
    small = False

    def __init__(self, model: str, key: str, base_url: str | None, headers: Mapping[str, str]) -> None:
        self._model = model
        own = {"authorization": f"Bearer {key}", "anthropic-version": API_VERSION}
        self._service = Service(base_url or "https://api.anthropic.com", {**own, **headers})
        self.origin = self._service.url

    async def send(self, request: Request) -> Reply:
        messages = [_turn(message) for message in request.messages]
        if request.attachments:
            blocks = [block for each in request.attachments for block in _attached(each)]
            messages[0]["content"] = [{"type": "text", "text": messages[0]["content"]}, *blocks]
        if isinstance(request.messages[-1], ToolResults):  # the next turn will read all of this again
            messages[-1]["content"][-1] |= _CACHED
        body: dict[str, Any] = {"model": self._model, "max_tokens": request.max_tokens, "messages": messages}
        if request.system:  # the skill, or the judge's instructions: the same for every case
            body["system"] = [{"type": "text", "text": request.system, **_CACHED}]
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
                for tool in request.tools
            ]
        if request.schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
        return await self._service.ask("/v1/messages", body, _reply)

    async def reachable(self) -> bool:
        return await self._service.answers("/v1/models")

    async def close(self) -> None:
        await self._service.close()


def _attached(file: Attachment) -> list[Any]:
    source = {"type": "base64", "media_type": file.media_type, "data": file.base64}
    return [{"type": "text", "text": file.name}, {"type": "image" if file.is_image else "document", "source": source}]


def _turn(message: Message) -> Any:
    if isinstance(message, Reply):
        return {"role": "assistant", "content": message.wire}
    if isinstance(message, ToolResults):
        results = [{"type": "tool_result", "tool_use_id": id_, "content": text} for id_, text in message.by_call]
        return {
            "role": "user",
            "content": [*results, *(part for each in message.attachments for part in _attached(each))],
        }
    return {"role": "user", "content": message}


def _reply(message: Any) -> Reply:
    usage, blocks, reason = message["usage"], message["content"], message["stop_reason"]
    read, written = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
    finished = reason in ("end_turn", "stop_sequence", "tool_use")
    return Reply(
        text="".join(block["text"] for block in blocks if block["type"] == "text"),
        stop="done" if finished else "refused" if reason == "refusal" else "cut off",
        tool_calls=[
            ToolCall(block["id"], block["name"], block["input"])
            for block in blocks
            if block["type"] == "tool_use" and finished
        ],
        usage=Usage(
            input_tokens=usage["input_tokens"] + read + written,
            output_tokens=usage["output_tokens"],
            cache_read_tokens=read,
            cache_write_tokens=written,
        ),
        wire=blocks,
    )
