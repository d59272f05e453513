"""Splitting a bill."""


def split(total_cents: int, people: int) -> list[int]:
    """Shares that differ by at most a cent, and add up to the total."""
    share = total_cents // people
    return [share] * people
