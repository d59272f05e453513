"""Whose model it is, whoever serves it."""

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
# Not the 1m of a context window, nor the a3b that is active of a larger model.
_SIZE = re.compile(r"(?<![a-z\d.])(\d+(?:\.\d+)?(?=b)|\d{2,3}(?=m))([bm])(?![a-z\d])")


def family(model: str) -> str | None:
    """By the model's own name, so that openai:anthropic/claude-x and anthropic:claude-x are kin. None: unknown."""
    signs = ((maker, re.search(rf"(?<![a-z])({sign})", bare_name(model))) for maker, sign in _FAMILIES.items())
    if found := min(((sign.start(), maker) for maker, sign in signs if sign), default=None):
        return found[1]
    return next((maker for maker in _FAMILIES if f"{maker}/" in model.lower().partition(":")[2]), None)


def is_too_small_to_judge(model: str) -> bool:
    """A local: model, or one whose name gives it fewer than 4 billion parameters, whatever serves it."""
    name = model.lower().partition(":")[2]
    billions = [float(number) / (1000 if unit == "m" else 1) for number, unit in _SIZE.findall(name)]
    return model.startswith("local:") or bool(_SMALL_LINES.search(name)) or max(billions, default=inf) < 4


def bare_name(model: str) -> str:
    """Without the provider, the vendor and the region."""
    name = model.lower().partition(":")[2].rstrip("/").rpartition("/")[2]
    return re.sub(r"^([a-z]+\.)+|(-v\d+)?:\d+$|[-@]\d{8}$", "", name).replace(".", "-")
