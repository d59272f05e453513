"""Grades one attempt: matchers are computed, the rest is voted on, and a doubtful vote is confirmed."""

from dataclasses import dataclass, field

from mergejudge.domain import Assertion, Case, Grade, NoResult, Work
from mergejudge.judge.exhibit import Exhibit
from mergejudge.judge.matchers import compute
from mergejudge.judge.plain import PlainVoter
from mergejudge.judge.structured import StructuredVoter
from mergejudge.judge.voter import Vote, Voter
from mergejudge.llm.model import Model
from mergejudge.masking import Mask
from mergejudge.text import shorten

MAX_EVIDENCE = 1_500


@dataclass
class Grading:
    grades: list[Grade]
    trouble: NoResult | None = None
    replies: list[str] = field(default_factory=list)


async def grade(case: Case, work: Work, model: Model, mask: Mask) -> Grading:
    """Matchers see the work as it is. The judge sees it masked, and its assertions masked alike."""
    assertions = [each.model_copy(update={"text": mask(each.text)}) for each in case.assertions]
    judged = list(dict.fromkeys(assertion.text for assertion in assertions if not assertion.matcher))
    votes: dict[str, list[Vote]] = {text: [] for text in judged}
    grading = Grading([])
    if judged and not work.empty:
        voter: Voter = (PlainVoter if model.small else StructuredVoter)(model, Exhibit(case, work, mask))
        try:
            await _poll(voter, votes)
        except NoResult as trouble:
            grading.trouble = trouble
        grading.replies = voter.replies
    grading.grades = [_grade(each, work, votes.get(each.text, []), grading.trouble) for each in assertions]
    return grading


async def _poll(voter: Voter, votes: dict[str, list[Vote]]) -> None:
    for ballot in range(3):
        undecided = [text for text, cast in votes.items() if _decision(cast) is None]
        if not undecided:
            return
        for text, vote in zip(undecided, await voter.vote(undecided, ballot), strict=True):
            votes[text].append(vote)


def _decision(votes: list[Vote]) -> Vote | None:
    """A quoted pass stands alone. A failure, or a pass with no quote, needs two votes of three."""
    if not votes:
        return None
    if votes[0].outcome == "unknown" or (votes[0].outcome == "pass" and votes[0].quote):
        return votes[0]
    for outcome in ("pass", "fail"):
        agreeing = [vote for vote in votes if vote.outcome == outcome]
        if len(agreeing) >= 2:
            return next((vote for vote in agreeing if vote.quote), agreeing[0])
    split = ", ".join(vote.outcome for vote in votes)
    return Vote("unknown", f"The judge's votes did not agree: {split}.") if len(votes) == 3 else None


def _grade(assertion: Assertion, work: Work, votes: list[Vote], trouble: NoResult | None) -> Grade:
    if assertion.matcher:
        vote = Vote(*compute(assertion.matcher, work))
    elif work.empty:
        vote = Vote("fail", "The work is empty: there is no reply, and no file was written.")
    else:
        vote = _decision(votes) or Vote("unknown", f"Not graded: {trouble}.")
    return Grade(
        text=assertion.text,
        line=assertion.line,
        outcome=vote.outcome,
        evidence=shorten(vote.evidence, MAX_EVIDENCE),
        quote=vote.quote and shorten(vote.quote, MAX_EVIDENCE),
        computed=assertion.matcher is not None,
        votes=[each.outcome for each in votes],
    )
