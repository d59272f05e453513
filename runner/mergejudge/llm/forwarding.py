"""Another program's request, with our login and our limit. It is answered whole, so that it can be tried again."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mergejudge.core.nested import at
from mergejudge.llm import chat_wire, messages_wire, responses_wire
from mergejudge.llm.connection import Connection, Wire
from mergejudge.llm.model import Relayed, Reply

LIMITS = ("max_output_tokens", "max_completion_tokens", "max_tokens")
_LEAST_THINKING = 1024


async def forward(
    connection: Connection,
    path: str,
    relayed: Relayed,
    room: int,
    headers: Mapping[str, str],
    token_field: str = "max_tokens",
) -> Reply:
    body = dict(relayed.body)
    is_chat, is_response = "/chat/" in path, "/responses" in path
    named = [key for key in LIMITS if body.pop(key, None) is not None and is_chat and key != "max_output_tokens"]
    body["max_output_tokens" if is_response else next(iter(named), token_field)] = room
    if is_response:
        body["store"] = False
    if is_chat and body.get("stream"):
        body["stream_options"] = {"include_usage": True}
    if isinstance(thought := at(body, "thinking", "budget_tokens"), int) and thought >= room:
        body["thinking"] = {**body["thinking"], "budget_tokens": max(_LEAST_THINKING, room - 1)}

    wire: Wire = chat_wire if is_chat else responses_wire if is_response else messages_wire
    return await connection.post(path, body, _Recording(wire), {**relayed.headers, **headers})


class _Recording:
    """A Wire whose replies hold the answer as the program expects it, with its content type."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._events: list[str] = []

    def add(self, answer: dict[str, Any], event: Any) -> None:
        name = f"event: {event['type']}\n" if "type" in event else ""
        self._events.append(f"{name}data: {json.dumps(event)}\n\n")
        self._wire.add(answer, event)

    def reply(self, answer: Any) -> Reply:
        end = "data: [DONE]\n\n" if self._wire is chat_wire else ""
        streamed = ("text/event-stream", "".join(self._events) + end)
        return replace(
            self._wire.reply(answer), wire=streamed if self._events else ("application/json", json.dumps(answer))
        )
