"""Decides whether a change made one case worse, by a sequential test on the trials of the head and the base branch.

To blame the change, the test compares FALLS with the likeliest pass rate that both sides could share. If they do share
a rate, that likelihood ratio is bounded by a martingale. So it reaches a value R by chance with a probability of at
most 1 / R, whatever the rate is. USUAL_RATES only decides when to give up, so it cannot cause blame.
"""

from collections.abc import Sequence
from enum import Enum
from math import comb

from mergejudge.core.values import Label

FALLS = {(0.9, 0.1): 0.8, (0.99, 0.5): 0.2}  # the pass rates before and after, with their weights
USUAL_RATES = {0.02: 0.1, 0.3: 0.05, 0.5: 0.1, 0.7: 0.15, 0.9: 0.4, 0.99: 0.2}  # of a case, with their weights
REGRESSION_RATIO = 400  # for each skill in the run. At or above this, the change caused the failure
NO_REGRESSION_ODDS = 0.27  # at or below this, it did not
INCONCLUSIVE_SHARE = 1 / 20  # of the ratio that would blame the change. If the trials run out above it, that is a gap
FAILURES_BEFORE_THE_BASE = 3
MAX_RUNS = 70  # of the head and the base together
FISHER_LEVEL = 0.005
# For a case that the base branch does not have:
NEW_MARGIN = 3  # it fails once it has this many more failures than passes
NEW_MAX_TRIALS = 9


class Need(Enum):
    HEAD = "another trial of the head"
    BASE = "another trial of the base"
    MORE_THAN_ALLOWED = "more trials than are allowed"


def compare_trials(head: Sequence[bool], base: Sequence[bool], planned: int, skills: int) -> Label | Need:
    """Labels the failure, or says which trial is needed next. True stands for a trial that passed.

    Each of the run's `skills` is a chance for a false alarm, so more of them need more evidence.
    """
    # Many planned trials can show a smaller drop. The base gets as many, for as long as they could still show it.
    base_at_best = [*base, *[True] * planned][:planned]
    if fisher_p_value(head[:planned], base_at_best) <= FISHER_LEVEL / skills:
        return Label.REGRESSION if len(base) >= planned else Need.BASE

    if 0 < len(base) < FAILURES_BEFORE_THE_BASE:  # one unlucky trial in the cache must not excuse a failure
        return Need.BASE

    both = [*head, *base]
    if_worse = sum(weight * likelihood(base, was) * likelihood(head, now) for (was, now), weight in FALLS.items())
    evidence = if_worse / likelihood(both, sum(both) / len(both)) / (REGRESSION_RATIO * skills)
    is_last = len(head[planned:]) + len(base) >= MAX_RUNS and len(base) >= min(len(head), MAX_RUNS)
    if evidence >= 1:
        return Label.REGRESSION
    if if_worse / likelihood_if_unchanged(both) <= NO_REGRESSION_ODDS or (is_last and evidence < INCONCLUSIVE_SHARE):
        return Label.FLAKY if any(head) else Label.PRE_EXISTING
    if is_last:
        return Need.MORE_THAN_ALLOWED
    return Need.BASE if head.count(False) >= FAILURES_BEFORE_THE_BASE and len(base) < len(head) else Need.HEAD


def label_without_base(head: Sequence[bool]) -> Label | Need:
    """With no base to compare with, most trials must pass."""
    excess_failures = len(head) - 2 * sum(head)
    if excess_failures < 0:
        return Label.FLAKY
    return Label.NEW if excess_failures >= NEW_MARGIN or len(head) >= NEW_MAX_TRIALS else Need.HEAD


def is_shared_by_all_changes(base_trial: int) -> bool:
    """Every second trial of the base is drawn anew for each change, so that no cached draw decides them all."""
    return base_trial % 2 == 1


def likelihood(trials: Sequence[bool], rate: float) -> float:
    return rate ** sum(trials) * (1 - rate) ** (len(trials) - sum(trials))


def likelihood_if_unchanged(trials: Sequence[bool]) -> float:
    return sum(weight * likelihood(trials, rate) for rate, weight in USUAL_RATES.items())


def fisher_p_value(head: Sequence[bool], base: Sequence[bool]) -> float:
    """Fisher's exact test: the probability that the head gets so few of all the passes by chance."""
    passes = sum(head) + sum(base)
    ways = sum(comb(len(head), own) * comb(len(base), passes - own) for own in range(sum(head) + 1))
    return ways / comb(len(head) + len(base), passes)
