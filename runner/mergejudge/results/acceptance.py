"""Accepting a YELLOW: the gaps that a maintainer accepts, and the token that ties the acceptance to their content."""

from collections.abc import Iterable

from mergejudge.core.text import fingerprint
from mergejudge.core.values import Colour, Label, Value
from mergejudge.results.folder import Run
from mergejudge.results.manifest import HEALED, Gap

COMMAND = "/mergejudge accept"


class AcceptComment(Value):
    """A pull request comment that uses the accept command."""

    comment: int
    user: str
    reason: str
    pull: int
    refusal: str | None = None  # why it does not count


class Acceptance(Value):
    """What the comments on a pull request amount to."""

    is_accepted: bool = False  # the gate passes although the verdict is YELLOW
    comments: list[AcceptComment] = []
    gaps: list[str] = []  # those whose token was accepted

    @property
    def accepted(self) -> list[AcceptComment]:
        return [comment for comment in self.comments if self.is_accepted and not comment.refusal]


def open_gaps(run: Run) -> list[str]:
    """What a maintainer would have to accept, each as CODE:fingerprint. Only a YELLOW has any."""
    if run.verdict.colour is not Colour.YELLOW:
        return []
    gaps = set[str]()
    if manifest := run.manifest:
        for step in run.steps:
            if not step.outcome.opens_the_gate:
                content = manifest.subjects.get(step.id, run.audit_id)
                gaps.add(f"{step.outcome}:{fingerprint([step.id, content])}")
        gaps |= set(map(_id_of, manifest.gaps))
    # Forge's files have no fingerprints, so an acceptance covers only this very run.
    return sorted(gaps) or [f"EVIDENCE:{fingerprint([run.audit_id, run.verdict.commit])}"]


def healed_regressions(run: Run) -> list[str]:
    """The open gaps of cases that passed after a critique, though their trials prove that the change broke them."""
    broken = {step.id for step in run.steps if step.trials and step.trials.label is Label.REGRESSION}
    gaps = run.manifest.gaps if run.manifest else []
    return sorted(_id_of(gap) for gap in gaps if gap.code == HEALED and gap.step in broken)


def intended_gaps(run: Run) -> list[str]:
    """The findings that the description calls for. In the merge queue there is no description, so they are gaps."""
    proof = run.manifest.test_proof if run.manifest else None
    return sorted(_id_of(gap) for gap in (proof.listed if proof else ()) if gap.intended)


def _id_of(gap: Gap) -> str:
    """In older run folders, some gaps have no fingerprint."""
    return f"{gap.code}:{fingerprint([gap.step, gap.fingerprint or gap.reason])}"


def token_for(gaps: Iterable[str]) -> str:
    return fingerprint(sorted(gaps))
