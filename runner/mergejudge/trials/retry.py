"""The stop rule, and which attempt wins."""

import re
from collections.abc import Sequence

from mergejudge.results.case_result import Stop
from mergejudge.results.grades import Attempt


def stop_reason(attempts: Sequence[Attempt], budget: int) -> Stop | None:
    """None: try again. The budget counts the attempts after the first."""
    last = attempts[-1]
    if last.all_passed:
        return Stop.PASSED
    if not last.failures or last.blocked or (len(attempts) > 1 and not last.graded):
        return Stop.UNGRADED
    if len(attempts) > 1 and _failing(last) == _failing(attempts[-2]):
        return Stop.PLATEAU
    return Stop.BUDGET if len(attempts) > budget else None


def best(attempts: Sequence[Attempt]) -> int:
    """The index of the most passes, the earliest on a tie. A retry with an unknown cannot win."""
    candidates = [index for index, attempt in enumerate(attempts) if index == 0 or attempt.graded]
    return max(candidates, key=lambda index: attempts[index].passed)


def critique(attempt: Attempt) -> list[str]:
    """The judge's evidence for each failure. Where it copies an assertion, that is withheld."""
    sentences = [grade.text.rstrip(".") for grade in attempt.grades if len(grade.text.split()) > 2 or grade.computed]
    points = [grade.evidence for grade in attempt.failures]
    for sentence in sentences:
        points = [re.sub(re.escape(sentence), "[a requirement]", point, flags=re.IGNORECASE) for point in points]
    return list(dict.fromkeys(point or "A requirement was not met." for point in points))


def _failing(attempt: Attempt) -> set[str]:
    return {grade.text for grade in attempt.failures}
