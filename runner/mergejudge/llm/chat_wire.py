"""Requests and replies in the Chat Completions format, which OpenAI, Gemini, OpenRouter, Ollama and vLLM share."""

import json
import secrets
from collections.abc import Iterator
from typing import Any

from mergejudge.core.nested import at
from mergejudge.llm.failures import CallFailed
from mergejudge.llm.model import Attachment, Reply, Request, StopReason, ToolCall, ToolResults
from mergejudge.llm.usage import openai_usage

_FINISH_REASONS = ("stop", "tool_calls", "function_call", "end_turn", "eos", "length", "content_filter")
_TEXT_PARTS = ("text", "output_text")
_REASONING_FIELDS = ("reasoning_content", "reasoning")
_STREAMED_FIELDS = ("content", "refusal", "arguments", *_REASONING_FIELDS)  # other fields arrive whole


def body(request: Request, cache_mark: dict[str, Any]) -> dict[str, Any]:
    system = [{"type": "text", "text": request.system, **cache_mark}] if cache_mark else request.system
    opening = [{"role": "system", "content": system}] if request.system else []
    payload: dict[str, Any] = {"messages": [*opening, *_turns(request)]}
    if request.streams:
        payload |= {"stream": True, "stream_options": {"include_usage": True}}
    if request.tools:
        functions = ({"name": t.name, "description": t.description, "parameters": t.schema} for t in request.tools)
        payload["tools"] = [{"type": "function", "function": function} for function in functions]
    if request.schema:
        schema = {"name": "reply", "schema": request.schema, "strict": True}
        payload["response_format"] = {"type": "json_schema", "json_schema": schema}
    return payload


def _turns(request: Request) -> Iterator[Any]:
    for number, message in enumerate(request.messages):
        if isinstance(message, Reply):
            yield message.wire
        elif isinstance(message, ToolResults):
            yield from ({"role": "tool", "tool_call_id": id_, "content": text} for id_, text in message.by_call)
            if message.attachments:  # a tool message can hold only text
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


def add(completion: dict[str, Any], chunk: Any) -> None:
    [choice] = completion.setdefault("choices", [{"message": {}}])
    completion["usage"] = chunk.get("usage") or completion.get("usage")
    for piece in (chunk.get("choices") or [])[:1]:
        choice["finish_reason"] = piece.get("finish_reason") or choice.get("finish_reason")
        delta = dict(piece.get("delta") or {})
        for call in delta.pop("tool_calls", None) or ():
            _extend(_call_to_extend(choice["message"].setdefault("tool_calls", []), call), call)
        _extend(choice["message"], delta)


def _call_to_extend(calls: list[dict[str, Any]], piece: dict[str, Any]) -> dict[str, Any]:
    """Some servers give every call the same index, or none. Then a new name or id begins a new call."""
    last = next((call for call in reversed(calls) if call.get("index") == piece.get("index")), None)
    if last and at(piece, "function", "name") and at(last, "function", "name"):
        is_the_same = piece["id"] == last.get("id") if piece.get("id") else piece.get("index") is not None
        last = last if is_the_same else None
    if last is None:
        last = {}
        calls.append(last)
    return last


def _extend(whole: dict[str, Any], piece: dict[str, Any]) -> None:
    for name, new in piece.items():
        old = whole.get(name)
        if new is None or (old and not new):
            continue
        if isinstance(new, dict) and isinstance(old, dict):
            _extend(old, new)
        elif old and name == "content" and (isinstance(old, list) or isinstance(new, list)):
            whole[name] = _joined(_parts(old), _parts(new))
        elif old and (isinstance(new, list) or name in _STREAMED_FIELDS):
            whole[name] += new
        else:
            whole[name] = new


def reply(completion: Any) -> Reply:
    [choice, *_] = completion.get("choices") or [{}]
    reason = str(choice.get("finish_reason")).lower()
    if reason not in _FINISH_REASONS:  # routers report a failure during generation with status 200
        raise CallFailed.incomplete(choice.get("error") or f"its finish reason is {reason}")
    message = choice["message"]
    stop: StopReason = "done"
    if message.get("refusal") or reason == "content_filter":
        stop = "refused"
    elif reason == "length":
        stop = "cut off"
    parts = _parts(message.get("content") or message.get("refusal") or "")
    calls = [_normalized(call) for call in message.get("tool_calls") or []]
    thoughts = next(filter(None, map(message.get, _REASONING_FIELDS)), None)
    reasoning = _text_in(thoughts or [part for part in parts if part["type"] not in _TEXT_PARTS])
    echoed = {"role": "assistant", "content": None, **message, "tool_calls": calls}
    return Reply(
        text="".join(part["text"] for part in parts if part["type"] in _TEXT_PARTS),
        stop=stop,
        tool_calls=[
            ToolCall.from_json(call["id"], call["function"]["name"], call["function"]["arguments"])
            for call in calls
            if stop == "done"
        ],
        usage=openai_usage(completion.get("usage"), "prompt_tokens", "completion_tokens"),
        reasoning=[reasoning] if reasoning else [],
        wire={name: value for name, value in echoed.items() if value != []},
    )


def _parts(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def _joined(parts: list[Any], more: list[Any]) -> list[Any]:
    for part in more:
        if part["type"] == parts[-1]["type"] == "text":
            parts[-1]["text"] += part["text"]
        else:
            parts.append(part)
    return parts


def _text_in(thought: Any) -> str:
    if isinstance(thought, dict):
        return _text_in(thought.get("thinking") or thought.get("text"))
    return "".join(map(_text_in, thought)) if isinstance(thought, list) else str(thought or "")


def _normalized(call: dict[str, Any]) -> dict[str, Any]:
    """A tool call in the API's standard form, to send back. Other fields stay, because Gemini signs its calls."""
    arguments = call["function"].get("arguments") or "{}"
    function = call["function"] | {"arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
    own = {"id": call.get("id") or f"call_{secrets.token_hex(8)}", "type": "function", "function": function}
    return {name: value for name, value in call.items() if name != "index"} | own
