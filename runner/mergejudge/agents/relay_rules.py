"""What a sandbox may ask of a model. A provider must not become its way out, nor spend what nobody counts."""

import json
import re
from collections.abc import Iterator
from typing import Any

from mergejudge.core.config import api_of
from mergejudge.core.nested import at
from mergejudge.core.values import Value
from mergejudge.llm.forwarding import LIMITS
from mergejudge.llm.model import Relayed, Request

DEFAULT_ROOM = 32_000
_PATHS = {"anthropic": r"/v1/messages(\?beta=true)?", "openai": r"/v1/(responses|chat/completions)"}
_HEADERS = re.compile(r"anthropic-(beta|version)|openai-beta|x-(codex|openai-internal)-[\w-]+")
_OWN_TOOL = re.compile(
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


class Asked(Value):
    """An HTTP request, as the tunnel hands it on."""

    id: int
    method: str
    path: str
    headers: dict[str, str]
    body: str


class Forbidden(Exception):
    pass


def admit(asked: Asked, model: str, *, network: bool, is_follow_up: bool) -> Request:
    """Raises Forbidden."""
    name = model.partition(":")[2]
    if asked.method != "POST" or not re.fullmatch(_PATHS[api_of(model) or ""], asked.path):
        raise Forbidden(f"{asked.method} {asked.path} is not relayed")
    try:
        body = dict(json.loads(asked.body))
        parts = list(_objects(body))
    except (ValueError, TypeError, RecursionError):
        raise Forbidden("the body must be a JSON object, with a content-length") from None
    if body.get("model") != name:
        raise Forbidden(f"only the model {name} is relayed, not {body.get('model')}")
    if refused := [key for key in _REFUSED if body.get(key)] or ["n"] * (body.get("n") not in (None, 1)):
        raise Forbidden(f"'{refused[0]}' is not relayed")
    for part in parts:
        for tool in tools if isinstance(tools := part.get("tools"), list) else ():
            kind = str(at(tool, "type") or "custom")
            if not (_OWN_TOOL.fullmatch(kind) or (network and _WEB_TOOL.fullmatch(kind))):
                raise Forbidden(f"the tool {kind} runs at the provider, so it is not relayed")
        if _is_fetched(part):
            raise Forbidden("content that the provider would fetch is not relayed")
    room = next((body[key] for key in LIMITS if isinstance(body.get(key), int) and body[key] > 0), DEFAULT_ROOM)
    headers = {key: value for key, value in asked.headers.items() if _HEADERS.fullmatch(key) and _is_plain(value)}
    kept = {key: value for key, value in body.items() if key not in _DROPPED}
    return Request(
        [], max_tokens=min(room, 10 * DEFAULT_ROOM), relayed=Relayed(asked.path, headers, kept, is_follow_up)
    )


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    """Except schemas, and the arguments of tool calls."""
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
