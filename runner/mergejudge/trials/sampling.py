"""Decides whether a change caused a failure, by a sequential test on the trials of the head and the base branch.

The test compares "the base passes 90% of the time and the head 10%" with the likeliest pass rate that both could share.
If they do share a rate, that likelihood ratio is bounded by a martingale. So it reaches REGRESSION_RATIO by chance with
a probability of at most 1 / REGRESSION_RATIO.
"""

from collections.abc import Sequence
from enum import Enum
from math import comb

from mergejudge.core.values import Label

WORKING_RATE = 0.9
BROKEN_RATE = 0.1
REGRESSION_RATIO = 200  # at or above this, the change caused the failure
NO_REGRESSION_RATIO = 0.03  # at or below this, it did not
INCONCLUSIVE_RATIO = 10  # when the trials run out at or above this, the case has no result
MAX_RUNS = 50  # of the head and the base together
# For a case that the base branch does not have:
NEW_MARGIN = 3  # it fails once it has this many more failures than passes
NEW_MAX_TRIALS = 9


class Need(Enum):
    HEAD = "another trial of the head"
    BASE = "another trial of the base"
    MORE_THAN_ALLOWED = "more trials than are allowed"


def compare_trials(head: Sequence[bool], base: Sequence[bool], planned: int = 1) -> Label | Need:
    """Labels the failure, or says which trial is needed next. True stands for a trial that passed."""
    # Many planned trials can show a smaller drop. The base gets as many, for as long as they could still show it.
    base_at_best = [*base, *[True] * planned][:planned]
    if fisher_p_value(head[:planned], base_at_best) <= 1 / REGRESSION_RATIO:
        return Label.REGRESSION if len(base) >= planned else Need.BASE

    both = [*head, *base]
    if_regressed = _likelihood(head, BROKEN_RATE) * _likelihood(base, WORKING_RATE)
    if_unchanged = _likelihood(both, sum(both) / len(both))
    ratio = if_regressed / if_unchanged
    # The base runs only while the head keeps failing.
    base_is_due = len(base) < _excess_failures(head)
    is_last = len(both) >= MAX_RUNS and not base_is_due
    if ratio >= REGRESSION_RATIO:
        return Label.REGRESSION
    if ratio <= NO_REGRESSION_RATIO or (is_last and ratio < INCONCLUSIVE_RATIO):
        return Label.FLAKY if any(head) else Label.PRE_EXISTING
    if is_last:
        return Need.MORE_THAN_ALLOWED
    return Need.BASE if len(head) > 1 and base_is_due else Need.HEAD


def label_without_base(head: Sequence[bool]) -> Label | Need:
    """With no base to compare with, most trials must pass."""
    excess = _excess_failures(head)
    if excess < 0:
        return Label.FLAKY
    return Label.NEW if excess >= NEW_MARGIN or len(head) >= NEW_MAX_TRIALS else Need.HEAD


def _excess_failures(trials: Sequence[bool]) -> int:
    """How many more trials failed than passed."""
    return len(trials) - 2 * sum(trials)


def _likelihood(trials: Sequence[bool], rate: float) -> float:
    return rate ** sum(trials) * (1 - rate) ** (len(trials) - sum(trials))


def fisher_p_value(head: Sequence[bool], base: Sequence[bool]) -> float:
    """Fisher's exact test: the probability that the head gets so few of all the passes by chance."""
    passes = sum(head) + sum(base)
    ways = sum(comb(len(head), own) * comb(len(base), passes - own) for own in range(sum(head) + 1))
    return ways / comb(len(head) + len(base), passes)
