"""Whose model it is, whoever serves it."""

import re

_FAMILIES = {
    "anthropic": r"claude|anthropic|opus|sonnet|haiku|fable|mythos",
    "openai": r"(chat)?gpt|o\d|codex",
    "google": r"gemini|(code|med)?gemma",
    "meta": r"(code)?llama",
    "alibaba": r"qwen|qwq",
    "mistral": r"m[a-z]*tral|(code|dev|pix|vox)s?tral",
    "deepseek": r"deepseek",
    "xai": r"grok",
    "moonshot": r"kimi",
    "zhipu": r"glm",
    "microsoft": r"phi(?![a-z])",
    "amazon": r"nova|titan",
    "cohere": r"command",
    "minimax": r"minimax",
    "huggingface": r"smollm",
}


def family(model: str) -> str | None:
    """By the model's own name, so that openai:anthropic/claude-x and anthropic:claude-x are kin. None: unknown."""
    signs = ((maker, re.search(rf"(?<![a-z])({sign})", bare_name(model))) for maker, sign in _FAMILIES.items())
    if found := min(((sign.start(), maker) for maker, sign in signs if sign), default=None):
        return found[1]
    return next((maker for maker in _FAMILIES if f"{maker}/" in model.lower().partition(":")[2]), None)


def bare_name(model: str) -> str:
    """Without the provider, the vendor and the region."""
    name = model.lower().partition(":")[2].rstrip("/").rpartition("/")[2]
    return re.sub(r"^([a-z]+\.)+|(-v\d+)?:\d+$|[-@]\d{8}$", "", name).replace(".", "-")
