"""Tells from a model's name who made it and how large it is, whichever provider serves it."""

import re
from math import inf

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
_SMALL_LINES = re.compile(r"smollm|tinyllama")
# A parameter count such as 7b or 135m, but not a context window (1m) or a count of active parameters (a3b).
_SIZE = re.compile(r"(?<![a-z\d.])(\d+(?:\.\d+)?(?=b)|\d{2,3}(?=m))([bm])(?![a-z\d])")


def family(model: str) -> str | None:
    """The model's maker, or None if it is unknown. openai:anthropic/claude-x and anthropic:claude-x have the same."""
    positions = []
    for maker, pattern in _FAMILIES.items():
        if found := re.search(rf"(?<![a-z])({pattern})", bare_name(model)):
            positions.append((found.start(), maker))
    if positions:
        return min(positions)[1]
    return next((maker for maker in _FAMILIES if f"{maker}/" in model.lower().partition(":")[2]), None)


def is_too_small_to_judge(model: str) -> bool:
    """A local: model, or one whose name gives it fewer than 4 billion parameters, whatever serves it."""
    name = model.lower().partition(":")[2]
    billions = [float(number) / (1000 if unit == "m" else 1) for number, unit in _SIZE.findall(name)]
    return model.startswith("local:") or bool(_SMALL_LINES.search(name)) or max(billions, default=inf) < 4


def bare_name(model: str) -> str:
    """The name without the provider, vendor, region and version suffix."""
    name = model.lower().partition(":")[2].rstrip("/").rpartition("/")[2]
    return re.sub(r"^([a-z]+\.)+|(-v\d+)?:\d+$|[-@]\d{8}$", "", name).replace(".", "-")
