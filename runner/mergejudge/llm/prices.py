"""Works out what calls cost, from the prices that the user gave or else from the table in genai-prices."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from mergejudge.llm.usage import Usage

_TABLE_NAMES = {"bedrock": "aws", "vertex": "google", "foundry": "azure"}
_AMOUNT = r"\$?(\d{1,9}(?:\.\d*)?|\.\d+)"


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens."""

    model: str
    input: float
    output: float
    cache_read: float
    cache_write: float

    @classmethod
    def parse(cls, written: str) -> Self:
        model, _, amounts = "".join(written.split()).rpartition("=")
        found = re.fullmatch(f"{_AMOUNT}/{_AMOUNT}(?:/{_AMOUNT}(?:/{_AMOUNT})?)?", amounts)
        if not model or not found:
            raise ValueError(f"'{written}' is not MODEL=INPUT/OUTPUT, as in openai:my-model=0.5/2")
        input_, output, cache_read, cache_write = found.groups()
        # If cached tokens have no price of their own, assume the highest usual one.
        return cls(
            model,
            input=float(input_),
            output=float(output),
            cache_read=float(cache_read or input_),
            cache_write=float(cache_write or 1.25 * float(input_)),
        )

    def of(self, usage: Usage) -> float:
        fresh = max(0, usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens)
        cached = usage.cache_read_tokens * self.cache_read + usage.cache_write_tokens * self.cache_write
        return (fresh * self.input + cached + usage.output_tokens * self.output) / 1e6


class Prices:
    def __init__(self, given: Iterable[Price] = ()) -> None:
        self._given = {price.model: price for price in given}

    def cost(self, model: str, calls: Sequence[Usage]) -> float | None:
        """In US dollars, or None when it is unknown. Priced call by call, since long prompts cost more."""
        provider, _, name = model.partition(":")
        if provider == "local" or not calls:
            return 0.0
        if not all(call.total for call in calls):  # the endpoint did not say what it used
            return None
        if price := self._given.get(model):
            return sum(map(price.of, calls))
        import genai_prices

        provider = _TABLE_NAMES.get(provider, provider)
        try:
            each = [genai_prices.calc_price(genai_prices.Usage(**dict(u)), name, provider_id=provider) for u in calls]
        except (LookupError, ValueError):
            return None
        return float(sum(price.total_price for price in each))
