"""Whether a failure is the change's doing: a sequential test on the trials of head and base.

It weighs "the base passes 90% of the time and the head 10%" against the likeliest rate that both could share. Under any
shared rate that ratio is bounded by a martingale, so it reaches PROOF with a chance of at most 1 / PROOF.
"""

from collections.abc import Sequence
from enum import Enum
from math import comb

from mergejudge.core.values import Label

SOUND, BROKEN = 0.9, 0.1
PROOF, SUSPICION, ACQUITTAL = 200, 10, 0.03
MAX_RUNS = 50
NEW_MARGIN, NEW_MAX_TRIALS = 3, 9


class Need(Enum):
    HEAD = "another trial of the head"
    BASE = "another trial of the base"
    MORE_THAN_ALLOWED = "more trials than are allowed"


def weigh(head: Sequence[bool], base: Sequence[bool], planned: int = 1) -> Label | Need:
    # Many planned trials can show a smaller fall. The base gets as many, for as long as it might.
    if _by_luck(head[:planned], [*base, *[True] * planned][:planned]) <= 1 / PROOF:
        return Label.REGRESSION if len(base) >= planned else Need.BASE
    both = [*head, *base]
    ratio = _chance(head, BROKEN) * _chance(base, SOUND) / _chance(both, sum(both) / len(both))
    is_last = len(both) >= MAX_RUNS and len(base) >= len(head) - 2 * sum(head)
    if ratio >= PROOF:
        return Label.REGRESSION
    if ratio <= ACQUITTAL or (is_last and ratio < SUSPICION):
        return Label.FLAKY if any(head) else Label.PRE_EXISTING
    if is_last:
        return Need.MORE_THAN_ALLOWED
    # The base runs only while the head keeps failing.
    return Need.BASE if head[1:] and len(base) < len(head) - 2 * sum(head) else Need.HEAD


def weigh_alone(head: Sequence[bool]) -> Label | Need:
    """With no base to compare with, most trials must pass."""
    lead = 2 * sum(head) - len(head)
    if lead > 0:
        return Label.FLAKY
    return Label.NEW if lead <= -NEW_MARGIN or len(head) >= NEW_MAX_TRIALS else Need.HEAD


def _chance(trials: Sequence[bool], rate: float) -> float:
    return rate ** sum(trials) * (1 - rate) ** (len(trials) - sum(trials))


def _by_luck(head: Sequence[bool], base: Sequence[bool]) -> float:
    """Fisher's exact test: the chance that so few of all passes fall to the head."""
    passes = sum(head) + sum(base)
    ways = sum(comb(len(head), own) * comb(len(base), passes - own) for own in range(sum(head) + 1))
    return ways / comb(len(head) + len(base), passes)
