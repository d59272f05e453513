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
}


def family(model: str) -> str:
    """By the model's own name, so that openai:anthropic/claude-x and anthropic:claude-x are kin."""
    provider, _, path = model.lower().partition(":")
    name = path.rstrip("/").rpartition("/")[2]
    signs = ((maker, re.search(rf"(?<![a-z])({sign})", name)) for maker, sign in _FAMILIES.items())
    if found := min(((sign.start(), maker) for maker, sign in signs if sign), default=None):
        return found[1]
    word = re.search(r"[a-z]+", name)
    return word[0] if word else provider
