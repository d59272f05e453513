"""What a maintainer accepts: exactly these gaps, about exactly this content."""

from collections.abc import Iterable

from mergejudge.core.text import fingerprint
from mergejudge.core.values import Colour, Label, Value
from mergejudge.results.folder import Run
from mergejudge.results.manifest import HEALED, Gap

COMMAND = "/mergejudge accept"


class AcceptComment(Value):
    """One person's use of the command."""

    comment: int
    user: str
    reason: str
    pull: int
    refusal: str | None = None  # why it does not count


class Acceptance(Value):
    opens: bool = False
    words: list[AcceptComment] = []
    gaps: list[str] = []  # those whose token was accepted

    @property
    def accepted(self) -> list[AcceptComment]:
        return [word for word in self.words if self.opens and not word.refusal]


def open_gaps(run: Run) -> list[str]:
    """Each as CODE:fingerprint. Only a YELLOW has any."""
    if run.verdict.colour is not Colour.YELLOW:
        return []
    gaps = set[str]()
    if manifest := run.manifest:
        for step in run.steps:
            if not step.outcome.opens_the_gate:
                gaps.add(f"{step.outcome}:{fingerprint([step.id, manifest.subjects.get(step.id, run.audit_id)])}")
        gaps |= set(map(_id_of, manifest.gaps))
    # Forge's evidence says nothing of content, so it is bound to itself.
    return sorted(gaps) or [f"EVIDENCE:{fingerprint([run.audit_id, run.verdict.commit])}"]


def healed_regressions(run: Run) -> list[str]:
    """The open gaps of cases that passed after a critique, though their trials prove that the change broke them."""
    broken = {step.id for step in run.steps if step.trials and step.trials.label is Label.REGRESSION}
    gaps = run.manifest.gaps if run.manifest else []
    return sorted(_id_of(gap) for gap in gaps if gap.code == HEALED and gap.step in broken)


def _id_of(gap: Gap) -> str:
    return f"{gap.code}:{fingerprint([gap.step, gap.fingerprint or gap.reason])}"


def token_for(gaps: Iterable[str]) -> str:
    return fingerprint(sorted(gaps))
