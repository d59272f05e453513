"""Grades one attempt: matchers are computed, and the jury decides the rest."""

from collections.abc import Awaitable, Callable, Sequence

from mergejudge.domain import Assertion, Case, Grade, Work
from mergejudge.judge.jury import Grading
from mergejudge.judge.matchers import compute
from mergejudge.judge.voter import Exhibit
from mergejudge.judge.work import WorkExhibit
from mergejudge.masking import Mask

Decide = Callable[[Exhibit, Sequence[str]], Awaitable[Grading]]


async def grade(case: Case, work: Work, decide: Decide, mask: Mask) -> Grading:
    """Matchers see the work as it is. The judge sees it masked, and its assertions masked alike."""
    assertions = [each.model_copy(update={"text": mask(each.text)}) for each in case.assertions]
    judged = list(dict.fromkeys(assertion.text for assertion in assertions if not assertion.matcher))
    grading = await decide(WorkExhibit(case, work, mask), judged) if judged and not work.empty else Grading([])
    decided = {each.text: each for each in grading.grades}
    grading.grades = [_grade(each, work, decided).model_copy(update={"line": each.line}) for each in assertions]
    return grading


def _grade(assertion: Assertion, work: Work, decided: dict[str, Grade]) -> Grade:
    if assertion.matcher:
        outcome, evidence = compute(assertion.matcher, work)
        return Grade(text=assertion.text, outcome=outcome, evidence=evidence, computed=True)
    if work.empty:
        evidence = "The work is empty: there is no reply, and no file was written."
        return Grade(text=assertion.text, outcome="fail", evidence=evidence)
    return decided[assertion.text]
