"""Another program's request, with our key and our limit. It is answered whole, so that it can be tried again."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mergejudge.llm import chat_wire, messages_wire, responses_wire
from mergejudge.llm.endpoint import BrokeOff
from mergejudge.llm.model import Reply, Request
from mergejudge.llm.service import Service
from mergejudge.nested import at

LIMITS = ("max_output_tokens", "max_completion_tokens", "max_tokens")
_LEAST_THINKING = 1024


async def forward(
    service: Service, path: str, request: Request, headers: Mapping[str, str], token_field: str = "max_tokens"
) -> Reply:
    assert request.relayed
    body, room = dict(request.relayed.body), request.max_tokens
    is_chat, is_response = "/chat/" in path, "/responses" in path
    named = [key for key in LIMITS if body.pop(key, None) is not None and is_chat and key != "max_output_tokens"]
    body["max_output_tokens" if is_response else next(iter(named), token_field)] = room
    if is_response:
        body["store"] = False
    if is_chat and body.get("stream"):
        body["stream_options"] = {"include_usage": True}
    if isinstance(thought := at(body, "thinking", "budget_tokens"), int) and thought >= room:
        body["thinking"] = {**body["thinking"], "budget_tokens": max(_LEAST_THINKING, room - 1)}

    def read(response: Any) -> Reply:
        kind = response.headers.get("content-type", "application/json")
        if "event-stream" in kind:
            reply = (_chat if is_chat else _response if is_response else _message)(_events(response.text))
        else:
            reply = (chat_wire if is_chat else responses_wire if is_response else messages_wire).reply(response.json())
        return replace(reply, wire=(kind, response.text))

    return await service.post(path, body, {**request.relayed.headers, **headers}, read)


def _events(stream: str) -> list[Any]:
    data = (line.removeprefix("data:").strip() for line in stream.split("\n") if line.startswith("data:"))
    events = [json.loads(each) for each in data if each != "[DONE]"]
    if broken := next((each for each in events if each.get("type") == "error" or each.get("error")), None):
        raise BrokeOff(f"the answer broke off ({broken.get('error') or broken})")
    return events


def _message(events: list[Any]) -> Reply:
    by_type = {event["type"]: event for event in events}
    counts = {key: value for key, value in by_type["message_delta"]["usage"].items() if value is not None}
    usage = messages_wire.usage(by_type["message_start"]["message"]["usage"] | counts)
    return Reply("", messages_wire.stop_of(by_type["message_delta"]["delta"]["stop_reason"]), usage=usage)


def _response(events: list[Any]) -> Reply:
    last = [event["response"] for event in events if "response" in event][-1]
    return responses_wire.reply({"status": "completed" if "usage" in last else "cut", "output": [], **last})


def _chat(events: list[Any]) -> Reply:
    reasons = [choice.get("finish_reason") for event in events for choice in event.get("choices") or ()]
    choice: Any = {"finish_reason": next(filter(None, reversed(reasons)), None), "message": {}}
    usage = next((event["usage"] for event in reversed(events) if event.get("usage")), None)
    return chat_wire.reply({"choices": [choice], "usage": usage})
