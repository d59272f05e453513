"""Decides whether a change made a set of cases worse as a whole, by a sequential sign test on pairs of trials.

A pair is the nth trial of one case on the head and on the base. If the change is harmless, and only one trial of a pair
passes, each side is equally likely to be that one, whatever the case's pass rate is. Only whole rounds of pairs count,
so that the extra trials of the cases that failed cannot bias the test.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from math import log

from mergejudge.trials.sampling import INCONCLUSIVE_SHARE, USUAL_RATES, Need, likelihood, likelihood_if_unchanged

FALL = 0.3  # the fall in the pass rate that the test looks for
LOST_SHARE = 0.85  # of the pairs that differ, the share that favours the base after such a fall from 90%
REGRESSION_RATIO = 200  # for each such test in the run
MAX_PAIRS = 120
MIN_ROUNDS, MAX_ROUNDS = 3, 20  # the limit on pairs applies between these


class Answer(Enum):
    WORSE = auto()
    NOT_WORSE = auto()


@dataclass(frozen=True)
class CaseTrials:
    """Whether each trial passed. None if it was not graded."""

    head: Sequence[bool | None]
    base: Sequence[bool | None]


def compare_cases(cases: Sequence[CaseTrials], tests: int, least_odds: float) -> Answer | Need:
    """Gives the answer, or says which side needs another round.

    `tests` is the number of such tests in the run. It gives up once the odds of a fall are down to `least_odds`.
    """
    head_rounds, base_rounds = whole_rounds(cases)
    rounds = min(head_rounds, base_rounds)
    pairs = [pair for case in cases for pair in zip(case.head[:rounds], case.base[:rounds], strict=True)]
    evidence = pairs.count((False, True)) * log(2 * LOST_SHARE) + pairs.count((True, False)) * log(2 - 2 * LOST_SHARE)
    evidence -= log(REGRESSION_RATIO * tests)
    if evidence >= 0:
        return Answer.WORSE
    if sum(map(_log_odds_of_a_fall, cases)) <= log(least_odds):
        return Answer.NOT_WORSE
    if rounds >= MAX_ROUNDS or (rounds >= MIN_ROUNDS and len(pairs) >= MAX_PAIRS):
        return Need.MORE_THAN_ALLOWED if evidence >= log(INCONCLUSIVE_SHARE) else Answer.NOT_WORSE
    # A second round of the head often settles it, and then the base need not run at all.
    return Need.BASE if head_rounds > max(1, base_rounds) else Need.HEAD


def whole_rounds(cases: Sequence[CaseTrials]) -> tuple[int, int]:
    """How many trials every case has had on the head, and on the base."""
    return min(len(case.head) for case in cases), min(len(case.base) for case in cases)


def _log_odds_of_a_fall(case: CaseTrials) -> float:
    head, base = ([each for each in side if each is not None] for side in (case.head, case.base))
    if_worse = sum(
        weight * likelihood(base, rate) * likelihood(head, max(rate - FALL, rate / 3))
        for rate, weight in USUAL_RATES.items()
    )
    return log(if_worse / likelihood_if_unchanged([*head, *base]))
