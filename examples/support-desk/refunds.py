"""The shop's refund rule."""


def refund_cents(price_cents: int, days_late: int) -> int:
    """A tenth of the price for each day late, up to the whole."""
    return price_cents * min(max(days_late, 0), 10) // 10
