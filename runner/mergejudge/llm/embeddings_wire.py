"""Reads the response of OpenAI's embeddings API. It is only ever relayed, so only its usage matters."""

from typing import Any

from mergejudge.llm.model import Reply
from mergejudge.llm.usage import openai_usage


def add(answer: dict[str, Any], event: Any) -> None:
    raise ValueError("embeddings are not streamed")


def reply(answer: Any) -> Reply:
    if not isinstance(answer["data"], list):
        raise ValueError("it has no embeddings")
    return Reply("", usage=openai_usage(answer.get("usage"), "prompt_tokens", "completion_tokens"))
