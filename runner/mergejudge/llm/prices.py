"""What calls cost, by the table that genai-prices ships."""

from collections.abc import Sequence

from mergejudge.domain import Usage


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
