"""What calls cost, by the table that genai-prices ships."""

from collections.abc import Sequence
from functools import cache

from mergejudge.domain import NoResult, Usage


def cost(model: str, calls: Sequence[Usage]) -> float | None:
    """In US dollars, or None when the price is unknown. Priced call by call, since long prompts cost more."""
    provider, _, name = model.partition(":")
    if provider == "local" or not calls:
        return 0.0
    if not all(call.total for call in calls):  # the endpoint did not say what it used
        return None
    import genai_prices

    try:
        prices = [genai_prices.calc_price(genai_prices.Usage(**dict(u)), name, provider_id=provider) for u in calls]
    except (LookupError, ValueError):
        return None
    return float(sum(price.total_price for price in prices))


@cache
def _has_a_price(model: str) -> bool:
    return cost(model, [Usage(input_tokens=1)]) is not None


class Budget:
    """A cap on what all models cost together. Calls that are under way when it is reached still finish."""

    def __init__(self, max_usd: float | None) -> None:
        self._max, self._spent = max_usd, 0.0
        self._unpriced: set[str] = set()

    def check(self, model: str) -> None:
        if self._max is None:
            return
        if model in self._unpriced or not _has_a_price(model):
            raise NoResult(f"the cost of {model} is unknown, so max-cost cannot be kept")
        if not self._spent < self._max:
            raise NoResult(f"the budget of ${self._max:g} ran out")

    def charge(self, model: str, usage: Usage) -> None:
        if self._max is not None:
            price = cost(model, [usage])
            self._spent += price or 0
            if price is None:
                self._unpriced.add(model)
