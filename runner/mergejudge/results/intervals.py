"""95% confidence intervals. A case counts as one observation, however many assertions and trials it has."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean

Interval = tuple[float, float]
MIN_CASES = 5
_Z = 1.96


def of_rate(rates: Sequence[float]) -> Interval:
    """The Wilson interval. It is made for passes and failures, and holds for rates too, since those vary less."""
    mean = fmean(rates)
    weight = _Z**2 / len(rates)
    centre = mean + weight / 2
    margin = sqrt(weight * (mean * (1 - mean) + weight / 4))
    return max(0, (centre - margin) / (1 + weight)), min(1, (centre + margin) / (1 + weight))


def of_difference(differences: Sequence[float]) -> Interval | None:
    """Student's t interval, widened as if one more case had disagreed, so that a few equal cases prove no certainty."""
    cases = len(differences)
    if cases < MIN_CASES:
        return None
    mean = fmean(differences)
    freedom = cases - 1
    variance = (1 + sum((each - mean) ** 2 for each in differences)) / freedom
    t_quantile = _Z + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3  # a series approximation
    margin = t_quantile * sqrt(variance / cases)
    return max(-1, mean - margin), min(1, mean + margin)
