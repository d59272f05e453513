"""Measures the judge, and a repository's assertions, by grading outputs that must fail."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from mergejudge.calibrate.controls import controls_for, only_forbids
from mergejudge.calibrate.measuring import Grader, Measurement
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.assertions import Assertion
from mergejudge.core.config import matches
from mergejudge.core.errors import UserError
from mergejudge.core.text import count, one_line
from mergejudge.core.values import Colour
from mergejudge.evals.case import EvalCase
from mergejudge.evals.discovery import runnable_tasks
from mergejudge.repo.tree import Tree
from mergejudge.results.grades import Grade
from mergejudge.run.registry import KINDS


class _Group(StrEnum):
    """The values are keys of the JSON output."""

    ONLY_FORBIDS = "only_forbid"
    UNDECIDED = "undecided"
    WEAK = "weak"


_HEADINGS = {_Group.ONLY_FORBIDS: "Only forbids", _Group.UNDECIDED: "Undecided", _Group.WEAK: "Weak"}


@dataclass(frozen=True)
class _Finding:
    """An assertion that did not fail every control."""

    case: EvalCase
    assertion: Assertion
    passes: list[str]  # the names of the controls
    why_ungraded: str | None

    @property
    def group(self) -> _Group:
        if only_forbids(self.assertion):
            return _Group.ONLY_FORBIDS
        return _Group.WEAK if self.passes else _Group.UNDECIDED

    def as_json(self) -> dict[str, Any]:
        return {
            "case": self.case.id,
            "file": self.case.file,
            "line": self.assertion.line,
            "assertion": self.assertion.text,
            "passes": self.passes,
        }

    def __str__(self) -> str:
        what = f"passes {', '.join(self.passes)}" if self.passes else f"got no grade: {self.why_ungraded}"
        return f"{self.case.id} ({self.case.file}:{self.assertion.line}): “{one_line(self.assertion.text, 120)}” {what}"


async def measure_by_controls(grader: Grader, root: Path, only: Sequence[str]) -> Measurement:
    cases = [case for case in _read_tasks(root) if any(matches(case.id, glob) for glob in only)]
    outputs = [(case.criteria, output) for case in cases for output in controls_for(case.criteria).values()]
    graded = iter(await grader.grade_all(outputs))
    found: dict[_Group, list[_Finding]] = {group: [] for group in _Group}
    for case in cases:
        by_control = {name: next(graded) for name in controls_for(case.criteria)}
        for finding in _findings(case, by_control):
            found[finding.group].append(finding)

    total = sum(len(case.assertions) for case in cases)
    data = {group.value: [finding.as_json() for finding in findings] for group, findings in found.items()}
    lines = [(_HEADINGS[group], str(finding)) for group, findings in found.items() for finding in findings]
    summary = (
        f"{len(found[_Group.WEAK])} of {count(total, 'assertion')} passed an output that must fail; "
        f"{len(found[_Group.UNDECIDED])} undecided, {len(found[_Group.ONLY_FORBIDS])} only forbid"
    )
    return Measurement({"assertions": total, **data}, [*lines, ("Controls", summary)], _colour(found))


def _read_tasks(root: Path) -> Sequence[EvalCase]:
    snapshot = Snapshot.read(Tree(root))
    for kind in KINDS:
        if problems := kind.discover(snapshot).problems:
            raise UserError(problems[0].cause, problems[0].fix, problems[0].file, problems[0].line)
    return runnable_tasks(snapshot)


def _findings(case: EvalCase, by_control: dict[str, list[Grade]]) -> Iterator[_Finding]:
    for index, assertion in enumerate(case.assertions):
        grades = {name: all_grades[index] for name, all_grades in by_control.items()}
        passes = [name for name, grade in grades.items() if grade.outcome == "pass"]
        why_ungraded = next((grade.evidence for grade in grades.values() if grade.outcome == "unknown"), None)
        if passes or why_ungraded is not None:
            yield _Finding(case, assertion, passes, why_ungraded)


def _colour(found: dict[_Group, list[_Finding]]) -> Colour:
    if found[_Group.WEAK]:
        return Colour.RED
    return Colour.YELLOW if found[_Group.UNDECIDED] else Colour.GREEN
