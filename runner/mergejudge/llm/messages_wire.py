"""Requests and replies in the format of Anthropic's Messages API.

Requests set no sampling, thinking, prefill or forced tool, because current models refuse those.
"""

import json
from contextlib import suppress
from typing import Any

from mergejudge.llm.failures import CallFailed
from mergejudge.llm.model import Attachment, Message, Reply, Request, StopReason, ToolCall, ToolResults
from mergejudge.llm.usage import Usage

_STOP_REASONS: dict[str, StopReason] = {
    "end_turn": "done",
    "stop_sequence": "done",
    "tool_use": "done",
    "refusal": "refused",
}
_DELTA_FIELDS = ("text", "thinking", "signature", "partial_json")
_CACHED = {"cache_control": {"type": "ephemeral"}}


def body(request: Request) -> dict[str, Any]:
    messages = [_turn(message) for message in request.messages]
    if request.attachments:
        blocks = [block for each in request.attachments for block in _attached(each)]
        messages[0]["content"] = [{"type": "text", "text": messages[0]["content"]}, *blocks]
    if isinstance(request.messages[-1], ToolResults):  # the next turn will read all of this again
        messages[-1]["content"][-1] |= _CACHED
    payload: dict[str, Any] = {"max_tokens": request.max_tokens, "messages": messages, "stream": request.streams}
    if request.system:  # the skill, or the judge's instructions: the same for every case
        payload["system"] = [{"type": "text", "text": request.system, **_CACHED}]
    if request.tools:
        payload["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema} for tool in request.tools
        ]
    if request.schema:
        payload["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
    return payload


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


def add(message: dict[str, Any], event: Any) -> None:
    match event["type"]:
        case "message_start":
            message |= event["message"] | {"content": [], "places": {}}
        case "content_block_start":
            message["places"][event["index"]] = len(message["content"])
            message["content"].append(dict(event["content_block"]))
        case "content_block_delta":
            block = message["content"][message["places"][event["index"]]]
            for name in _DELTA_FIELDS:
                if piece := event["delta"].get(name):
                    block[name] = (block.get(name) or "") + piece
        case "message_delta":
            counts = {name: count for name, count in (event.get("usage") or {}).items() if count}
            message |= event["delta"] | {"usage": (message.get("usage") or {}) | counts}


def reply(message: Any) -> Reply:
    if not message.get("stop_reason"):
        raise CallFailed.incomplete("it has no stop reason")
    stop = _STOP_REASONS.get(message["stop_reason"], "cut off")
    blocks = [_finished(block) for block in message["content"]]
    return Reply(
        text="".join(block["text"] for block in blocks if block["type"] == "text"),
        stop=stop,
        tool_calls=[
            ToolCall(block["id"], block["name"], block["input"])
            for block in blocks
            if block["type"] == "tool_use" and stop == "done"
        ],
        usage=_usage(message.get("usage") or {}),
        reasoning=[block["thinking"] for block in blocks if block.get("thinking")],
        # Servers refuse an empty text block when it is sent back.
        wire=[block for block in blocks if block["type"] != "text" or block["text"].strip()],
    )


def _finished(block: dict[str, Any]) -> dict[str, Any]:
    """A tool's input comes as pieces of JSON. If they do not parse, the input stays empty and the model is told."""
    if block["type"] == "tool_use":
        block.setdefault("input", {})
        with suppress(ValueError):
            block["input"] = json.loads(block.pop("partial_json", ""))
    return block


def _usage(counts: Any) -> Usage:
    read = counts.get("cache_read_input_tokens") or 0
    written = counts.get("cache_creation_input_tokens") or 0
    return Usage(
        input_tokens=(counts.get("input_tokens") or 0) + read + written,
        output_tokens=counts.get("output_tokens") or 0,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
