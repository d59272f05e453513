"""Decides whether a change made an application worse on a dataset, by a sign test on the rows that it breaks and fixes.

The rows are the sample, so a change that breaks about as many as it fixes is no worse, however surely it breaks them.
Further trials only tell the rows that really changed from those that pass now and then.
"""

from collections.abc import Sequence
from math import exp, lgamma, log

from mergejudge.core.values import Outcome

TRIALS = 3  # on each side, of a row whose first trials differ
MARGIN = 2  # passes. With this many more on one side, the row has changed
LEVEL = 0.02
INCONCLUSIVE_LEVEL = 0.13  # for the rows that differ in every trial


def needs_more_trials(broken: int, fixed: int) -> bool:
    """From the first trials. Further ones could show that the fixed rows were only lucky, unless they are many more."""
    return _p_value(broken, 0) <= INCONCLUSIVE_LEVEL and fixed <= 2 * broken


def changed_rows(differences: Sequence[int], margin: int = MARGIN) -> tuple[int, int]:
    """How many are broken, and how many fixed. A difference is the head's passes minus the base's."""
    return sum(each <= -margin for each in differences), sum(each >= margin for each in differences)


def compare_rows(differences: Sequence[int]) -> Outcome:
    broken, fixed = changed_rows(differences)
    if _p_value(broken, fixed) <= LEVEL:
        return Outcome.FAIL
    surely_broken, _ = changed_rows(differences, TRIALS)
    return Outcome.GAP if _p_value(surely_broken, fixed) <= INCONCLUSIVE_LEVEL else Outcome.PASS


def _p_value(broken: int, fixed: int) -> float:
    """The probability of so few fixed rows, if each changed row were as likely to be fixed as broken."""
    rows = broken + fixed
    return sum(exp(lgamma(rows + 1) - lgamma(n + 1) - lgamma(rows - n + 1) - rows * log(2)) for n in range(fixed + 1))
