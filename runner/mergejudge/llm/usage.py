"""Token counts, and how to read them from OpenAI's two APIs and from compatible servers."""

from typing import Any, Self

from mergejudge.core.nested import at
from mergejudge.core.values import Value


class Usage(Value):
    input_tokens: int = 0  # includes the cached ones
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Self) -> "Usage":
        return Usage(**{name: count + getattr(other, name) for name, count in self})


def openai_usage(counts: Any, input_field: str, output_field: str) -> Usage:
    """Some servers leave reasoning out of the output tokens. It is billed as output all the same."""
    read = at(counts, input_field) or 0
    written = at(counts, output_field) or 0
    reasoning = at(counts, f"{output_field}_details", "reasoning_tokens") or at(counts, "reasoning_tokens") or 0
    if reasoning > written:
        written += reasoning
    return Usage(
        input_tokens=read,
        output_tokens=max(written, (at(counts, "total_tokens") or 0) - read),
        cache_read_tokens=at(counts, f"{input_field}_details", "cached_tokens") or 0,
        cache_write_tokens=at(counts, f"{input_field}_details", "cache_write_tokens") or 0,
    )
