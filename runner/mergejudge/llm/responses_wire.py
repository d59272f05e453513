"""Requests and replies in the format of OpenAI's Responses API. Nothing is stored, so each request has all turns."""

from collections.abc import Iterator, Sequence
from typing import Any

from mergejudge.core.nested import at
from mergejudge.llm.failures import CallFailed
from mergejudge.llm.model import Attachment, Reply, Request, StopReason, ToolCall, ToolResults
from mergejudge.llm.usage import openai_usage


def body(request: Request, cache_mark: dict[str, Any]) -> dict[str, Any]:
    # The system prompt goes in a message, because some models put `instructions` last, where it is not cached.
    opening = [{"role": "system", "content": [_text(request.system) | cache_mark]}] if request.system else []
    payload = {"input": [*opening, *_items(request)], "store": False, "include": ["reasoning.encrypted_content"]}
    payload["stream"] = request.streams
    if request.tools:
        payload["tools"] = [
            {"type": "function", "name": t.name, "description": t.description, "parameters": t.schema, "strict": False}
            for t in request.tools
        ]
    if request.schema:
        payload["text"] = {"format": {"type": "json_schema", "name": "reply", "schema": request.schema, "strict": True}}
    return payload


def add(response: dict[str, Any], event: Any) -> None:
    if event["type"] == "error":
        raise CallFailed.incomplete(event, may_be_billed=bool(response.get("output")))
    if event["type"] == "response.output_item.done":
        response.setdefault("output", []).append(event["item"])
    elif "response" in event:  # the last one need not repeat the items, nor name its status
        output = event["response"].get("output") or response.get("output", [])
        response |= {"status": event["type"].removeprefix("response.")} | event["response"] | {"output": [*output]}


def reply(response: Any) -> Reply:
    status = response["status"]
    if status not in ("completed", "incomplete"):
        is_refusal = status == "failed" and not response.get("output")
        raise CallFailed.incomplete(response.get("error") or status, may_be_billed=not is_refusal)
    items = response["output"]
    messages = [item for item in items if item["type"] == "message"]
    parts = [part for item in messages if item.get("phase") != "commentary" for part in item["content"]]
    thoughts = [item for item in items if item["type"] == "reasoning" or item.get("phase") == "commentary"]
    is_filtered = at(response, "incomplete_details", "reason") == "content_filter"
    stop: StopReason = "done" if status == "completed" else "cut off"
    if is_filtered or any(part["type"] == "refusal" for part in parts):
        stop = "refused"
    return Reply(
        text=_text_of(parts),
        stop=stop,
        tool_calls=[
            ToolCall.from_json(item["call_id"], item["name"], item["arguments"])
            for item in items
            if item["type"] == "function_call" and stop == "done"
        ],
        usage=openai_usage(response.get("usage"), "input_tokens", "output_tokens"),
        reasoning=[text for item in thoughts if (text := _text_of(item.get("content") or item.get("summary") or []))],
        wire=items,
    )


def _text_of(parts: list[Any]) -> str:
    return "".join(part.get("text") or part.get("refusal") or "" for part in parts)


def _items(request: Request) -> Iterator[Any]:
    for number, message in enumerate(request.messages):
        if isinstance(message, Reply):
            yield from message.wire
        elif isinstance(message, ToolResults):
            yield from ({"type": "function_call_output", "call_id": id_, "output": out} for id_, out in message.by_call)
            if message.attachments:
                yield {"role": "user", "content": [*_attached(message.attachments)]}
        else:
            yield {"role": "user", "content": [_text(message), *_attached(() if number else request.attachments)]}


def _attached(files: Sequence[Attachment]) -> Iterator[Any]:
    for file in files:
        image = {"type": "input_image", "image_url": file.url, "detail": "auto"}
        document = {"type": "input_file", "filename": "document.pdf", "file_data": file.url}
        yield from (_text(file.name), image if file.is_image else document)


def _text(text: str) -> dict[str, Any]:
    return {"type": "input_text", "text": text}
