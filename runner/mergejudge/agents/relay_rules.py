"""Decides which of a sandbox's requests are relayed to the model.

A request must not use the provider to reach the internet, or spend money that the budget cannot count.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from mergejudge.core.config import api_of
from mergejudge.core.nested import at
from mergejudge.core.values import Value
from mergejudge.llm.forwarding import LIMITS
from mergejudge.llm.model import Relayed, Request

DEFAULT_MAX_TOKENS = 32_000
_PATHS = {"anthropic": r"/v1/messages(\?beta=true)?", "openai": r"/v1/(responses|chat/completions|embeddings)"}
_HEADERS = re.compile(r"anthropic-(beta|version)|openai-beta|x-(codex|openai-internal)-[\w-]+")
_CLIENT_TOOL = re.compile(
    r"function|custom|namespace|tool_search|local_shell|apply_patch|(bash|text_editor|tool_search_tool)_\w+"
)
_WEB_TOOL = re.compile(r"web_(search|fetch)\w*")
_REFUSED = (
    "mcp_servers",
    "container",
    "previous_response_id",
    "conversation",
    "prompt",
    "background",
    "models",
    "fallbacks",
    "plugins",
    "web_search_options",
)
_DROPPED = ("service_tier", "speed")  # they have other prices
_OPAQUE = ("input_schema", "parameters", "schema")


class HttpRequest(Value):
    """An HTTP request, as the tunnel passes it on."""

    id: int
    method: str
    path: str
    headers: dict[str, str]
    body: str


class Forbidden(Exception):
    """A request that is not relayed. The message says why."""


def admit(incoming: HttpRequest, model: str, *, network: bool, is_follow_up: bool) -> Request:
    """Raises Forbidden."""
    name = model.partition(":")[2]
    if incoming.method != "POST" or not re.fullmatch(_PATHS[api_of(model) or ""], incoming.path):
        raise Forbidden(f"{incoming.method} {incoming.path} is not relayed")
    try:
        body = dict(json.loads(incoming.body))
        parts = list(_objects(body))
    except (ValueError, TypeError, RecursionError):
        raise Forbidden("the body must be a JSON object, with a content-length") from None
    if body.get("model") != name:
        raise Forbidden(f"only the model {name} is relayed, not {body.get('model')}")
    for key in _REFUSED:
        if body.get(key):
            raise Forbidden(f"'{key}' is not relayed")
    if body.get("n") not in (None, 1):
        raise Forbidden("'n' is not relayed")
    for part in parts:
        _check_tools(part.get("tools"), network=network)
        if _is_fetched(part):
            raise Forbidden("content that the provider would fetch is not relayed")
    limits = (body[key] for key in LIMITS if isinstance(body.get(key), int) and body[key] > 0)
    max_tokens = min(next(limits, DEFAULT_MAX_TOKENS), 10 * DEFAULT_MAX_TOKENS)
    max_tokens = 1 if incoming.path.endswith("/embeddings") else max_tokens  # they have no reply to pay for
    headers = {key: value for key, value in incoming.headers.items() if _HEADERS.fullmatch(key) and _is_plain(value)}
    kept = {key: value for key, value in body.items() if key not in _DROPPED}
    return Request([], max_tokens=max_tokens, relayed=Relayed(incoming.path, headers, kept, is_follow_up))


def _check_tools(tools: Any, *, network: bool) -> None:
    for tool in tools if isinstance(tools, list) else ():
        kind = str(at(tool, "type") or "custom")
        if not (_CLIENT_TOOL.fullmatch(kind) or (network and _WEB_TOOL.fullmatch(kind))):
            raise Forbidden(f"the tool {kind} runs at the provider, so it is not relayed")


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    """Every JSON object in the value, except in schemas and in the arguments of tool calls."""
    if isinstance(value, dict):
        yield value
        skipped = (*_OPAQUE, "input") if value.get("type") == "tool_use" and "model" not in value else _OPAQUE
        value = [each for key, each in value.items() if key not in skipped]
    for each in value if isinstance(value, list) else ():
        yield from _objects(each)


def _is_fetched(part: dict[str, Any]) -> bool:
    urls = [
        at(part, "source", "url"),
        at(part, "image_url", "url"),
        *map(part.get, ("image_url", "file_url", "file_data")),
    ]
    is_remote = any(isinstance(url, str) and re.match(r"(?i)\s*(?!data:)\w+:", url) for url in urls)
    return is_remote or bool(part.get("file_id")) or part.get("type") == "item_reference"


def _is_plain(header: str) -> bool:
    return header.isascii() and header.isprintable() and header == header.strip() and len(header) < 4000
