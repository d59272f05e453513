"""Chat completions: the route that OpenAI, Gemini, OpenRouter, Ollama and vLLM share."""

from collections.abc import Iterator
from typing import Any

from mergejudge.domain import Usage
from mergejudge.llm.endpoint import BrokeOff
from mergejudge.llm.model import Attachment, Reply, Request, ToolCall, ToolResults
from mergejudge.nested import at

_PROPER_ENDS = ("stop", "tool_calls", "function_call", "end_turn", "eos", "length", "content_filter")


def body(request: Request, cache_mark: dict[str, Any]) -> dict[str, Any]:
    system = [{"type": "text", "text": request.system, **cache_mark}] if cache_mark else request.system
    opening = [{"role": "system", "content": system}] if request.system else []
    found: dict[str, Any] = {"messages": [*opening, *_turns(request)]}
    if request.tools:
        functions = ({"name": t.name, "description": t.description, "parameters": t.schema} for t in request.tools)
        found["tools"] = [{"type": "function", "function": function} for function in functions]
    if request.schema:
        schema = {"name": "reply", "schema": request.schema, "strict": True}
        found["response_format"] = {"type": "json_schema", "json_schema": schema}
    return found


def _turns(request: Request) -> Iterator[Any]:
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
    image = {"type": "image_url", "image_url": {"url": file.url}}
    document = {"type": "file", "file": {"filename": "document.pdf", "file_data": file.url}}
    return [{"type": "text", "text": file.name}, image if file.is_image else document]


def reply(completion: Any) -> Reply:
    [choice, *_] = completion.get("choices") or [{}]
    reason = choice.get("finish_reason")
    if str(reason).lower() not in _PROPER_ENDS:  # routers report a failure during generation with status 200
        raise BrokeOff(f"the answer broke off ({completion.get('error', reason)})")
    message, usage = choice["message"], completion.get("usage")
    refused = bool(message.get("refusal")) or reason == "content_filter"
    finished = not refused and reason != "length"
    if not isinstance(text := message.get("content") or message.get("refusal") or "", str):
        raise TypeError("its content is not text")
    return Reply(
        text=text,
        stop="done" if finished else "refused" if refused else "cut off",
        tool_calls=[
            ToolCall.from_json(call["id"], call["function"]["name"], call["function"]["arguments"])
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
