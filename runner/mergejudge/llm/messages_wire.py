"""The Messages API. No sampling, thinking, prefill or forced tool: current models refuse those."""

from typing import Any

from mergejudge.domain import Usage
from mergejudge.llm.model import Attachment, Ending, Message, Reply, Request, ToolCall, ToolResults

_ENDINGS: dict[str, Ending] = {"end_turn": "done", "stop_sequence": "done", "tool_use": "done", "refusal": "refused"}
_CACHED = {"cache_control": {"type": "ephemeral"}}


def body(request: Request) -> dict[str, Any]:
    messages = [_turn(message) for message in request.messages]
    if request.attachments:
        blocks = [block for each in request.attachments for block in _attached(each)]
        messages[0]["content"] = [{"type": "text", "text": messages[0]["content"]}, *blocks]
    if isinstance(request.messages[-1], ToolResults):  # the next turn will read all of this again
        messages[-1]["content"][-1] |= _CACHED
    found: dict[str, Any] = {"max_tokens": request.max_tokens, "messages": messages}
    if request.system:  # the skill, or the judge's instructions: the same for every case
        found["system"] = [{"type": "text", "text": request.system, **_CACHED}]
    if request.tools:
        found["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema} for tool in request.tools
        ]
    if request.schema:
        found["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
    return found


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


def reply(message: Any) -> Reply:
    blocks, stop = message["content"], stop_of(message["stop_reason"])
    return Reply(
        text="".join(block["text"] for block in blocks if block["type"] == "text"),
        stop=stop,
        tool_calls=[
            ToolCall(block["id"], block["name"], block["input"])
            for block in blocks
            if block["type"] == "tool_use" and stop == "done"
        ],
        usage=usage(message["usage"]),
        wire=blocks,
    )


def stop_of(reason: str) -> Ending:
    return _ENDINGS.get(reason, "cut off")


def usage(counts: Any) -> Usage:
    read, written = counts.get("cache_read_input_tokens") or 0, counts.get("cache_creation_input_tokens") or 0
    return Usage(
        input_tokens=counts["input_tokens"] + read + written,
        output_tokens=counts["output_tokens"],
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
