"""What planning finds out before anything runs. Every report shows it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mergejudge.core.errors import Problem
from mergejudge.core.text import fingerprint
from mergejudge.core.values import Outcome
from mergejudge.results.case_result import CaseResult
from mergejudge.results.manifest import Gap, Waived


@dataclass
class Findings:
    results: list[CaseResult] = field(default_factory=list)  # those that need no run
    problems: list[Problem] = field(default_factory=list)  # each makes the run RED
    gaps: list[Gap] = field(default_factory=list)  # each makes it YELLOW
    notes: list[str] = field(default_factory=list)
    waived: list[Waived] = field(default_factory=list)
    affected: dict[str, str] = field(default_factory=dict)  # a skill -> why its cases run
    unaffected: list[str] = field(default_factory=list)  # skills whose cases are skipped
    unaffected_files: set[str] = field(default_factory=set)  # unreadable files of skills that the change leaves alone
    not_evaluated: list[str] = field(default_factory=list)  # changed skills that have no case
    on_base_too: set[str] = field(default_factory=set)  # files and cases that the base cannot read or run either
    added_by_change: set[str] = field(default_factory=set)  # ids of new cases: they can fail it, but not pass it alone

    def add_gap(self, reason: str, *, about: Sequence[str]) -> None:
        """A maintainer's acceptance is bound to `about`, so that it outlasts a rewording of the reason."""
        self.gaps.append(Gap(code=Outcome.GAP, reason=reason, fingerprint=fingerprint(about)))

    def add_result(self, id_: str, outcome: Outcome, reason: str) -> None:
        self.results.append(CaseResult(id=id_, outcome=outcome, reason=reason, surface="scope"))
