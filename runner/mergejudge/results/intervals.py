"""95% intervals in which a case is one observation, however many assertions and trials it has."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean

Interval = tuple[float, float]
MIN_CASES = 5
_Z = 1.96


def of_rate(rates: Sequence[float]) -> Interval:
    """Wilson's. No rates spread more than passes and failures do, so it holds for them too."""
    mean, pull = fmean(rates), _Z**2 / len(rates)
    centre, half = mean + pull / 2, sqrt(pull * (mean * (1 - mean) + pull / 4))
    return max(0, (centre - half) / (1 + pull)), min(1, (centre + half) / (1 + pull))


def of_difference(differences: Sequence[float]) -> Interval | None:
    """Student's, with the spread of one more case that went the other way: a few alike prove no certainty."""
    if (cases := len(differences)) < MIN_CASES:
        return None
    mean, freedom = fmean(differences), cases - 1
    variance = (1 + sum((each - mean) ** 2 for each in differences)) / freedom
    half = (_Z + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3) * sqrt(variance / cases)
    return max(-1, mean - half), min(1, mean + half)
