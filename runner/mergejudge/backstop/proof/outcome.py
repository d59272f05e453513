"""Collects what the experiments of all suites found, and turns it into gaps and a summary for the reports."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import groupby

from mergejudge.backstop.lost_tests import removed_tests
from mergejudge.backstop.proof.comparison import Strength
from mergejudge.backstop.proof.edits import Edits
from mergejudge.backstop.proof.experiment import ALL_TESTS
from mergejudge.backstop.proof.new_tests import OnOldCode
from mergejudge.backstop.proof.old_tests import OldRun
from mergejudge.backstop.proof.plan import SuitePlan
from mergejudge.backstop.proof.stand_ins import only_drops_copies, only_replaces
from mergejudge.core.config import GateConfig
from mergejudge.core.errors import NoResult
from mergejudge.core.text import fingerprint, one_line, some
from mergejudge.core.values import Outcome
from mergejudge.results.manifest import RUBRIC_CHANGED, Gap, TestProof


class ProofOutcome:
    def __init__(self, edits: Edits) -> None:
        self.findings: list[Gap] = []
        self.notes: list[str] = []
        self.refactored: set[str] = set()  # test files whose lost tests have others in their place
        self.proven: set[str] = set()  # changed source files
        self._edits = edits
        self._faults: list[Gap] = []
        self._old_runs: list[tuple[int, int]] = []  # how many tests passed, and how many failed
        self._strengths: list[Strength] = []
        self._new_tests: list[OnOldCode] = []
        self._lines: dict[str, dict[int, bool]] = defaultdict(dict)

    def add_old_run(self, plan: SuitePlan, run: OldRun) -> None:
        passed = plan.passed_in(run.results, plan.old_files)
        self.refactored.update(edit.path for edit in plan.affected if only_drops_copies(edit))
        if plan.side.change.gate.changed_tests == "gate":
            self.refactored.update(edit.path for edit in plan.affected if only_replaces(edit, run.failing))
        if ALL_TESTS not in run.results.tests:
            self._old_runs.append((len(passed), len(run.failing)))

    def add_failed_run(self, plan: SuitePlan, error: NoResult) -> None:
        reason = f"the base's version of the edited tests could not be run ({one_line(str(error), 300)})"
        bound_to = plan.edits.finding("not run", list(plan.affected), "", "").fingerprint
        step = f"backstop/{plan.side.backstop.name}"
        self._faults.append(Gap(code=RUBRIC_CHANGED, step=step, reason=reason, fingerprint=bound_to))

    def add_unread_description(self, plan: SuitePlan, finding: Gap, error: NoResult) -> None:
        """The description may call for the edit, so nobody is blamed for it."""
        cause = one_line(str(error), 300)
        reason = f"{finding.reason}, and the judge could not read the description ({cause})"
        step = f"backstop/{plan.side.backstop.name}"
        self._faults.append(Gap(code=RUBRIC_CHANGED, step=step, reason=reason, fingerprint=finding.fingerprint))

    def add_failed_review(self, error: NoResult) -> None:
        reason = f"The judge could not read the code for special cases of the tests: {one_line(str(error), 300)}"
        self._faults.append(
            Gap(code=error.outcome, reason=reason, fingerprint=self._code_id("review", self._edits.code))
        )

    def add_strength(self, strength: Strength) -> None:
        self._strengths.append(strength)
        self.findings += strength.findings
        self.refactored |= strength.refactored

    def add_new_tests(
        self, found: OnOldCode, source: Collection[str], lines: Mapping[str, dict[int, bool]] | None
    ) -> None:
        """A test that cannot run on the base's code proves the change too, since it needs what the change adds."""
        self._new_tests.append(found)
        for path, by_line in (lines or {}).items():
            for line, ran in by_line.items():
                self._lines[path][line] = ran or self._lines[path].get(line, False)
        if found.fail or found.cannot_run:
            never_run = {path for path, by_line in (lines or {}).items() if by_line and not any(by_line.values())}
            self.proven.update(set(source) - never_run)

    def gaps(self, gate: GateConfig) -> list[Gap]:
        gating = [each for each in self._unique_findings if not each.intended] + self._faults
        gaps = gating if gate.changed_tests == "gate" else []
        if gate.require_proof and (unproven := [path for path in self._edits.code if path not in self.proven]):
            reason = f"No test proves the change to {some(unproven)}. Add one that fails without it"
            gaps.append(Gap(code=Outcome.GAP, reason=reason, fingerprint=self._code_id("unproven", unproven)))
        return gaps

    def summary(self, gate: GateConfig) -> TestProof | None:
        advises = gate.changed_tests == "advise"
        unrun = {path: [line for line in sorted(lines) if not lines[line]] for path, lines in self._lines.items()}
        sides = (self._edits.base, self._edits.head)
        still_removed = list(removed_tests(*sides, self.refactored))
        proof = TestProof(
            disproved=[gap.fingerprint for gap in removed_tests(*sides) if gap not in still_removed],
            listed=[each for each in self._unique_findings if each.intended or advises],
            old_tests_passed=sum(passed for passed, _ in self._old_runs),
            old_tests_failed=sum(failed for _, failed in self._old_runs),
            mutants=sum(each.mutants for each in self._strengths) if self._strengths else None,
            mutants_caught=sum(each.caught for each in self._strengths),
            fail_without=[test.id for each in self._new_tests for test in each.fail],
            pass_without=[test.id for each in self._new_tests for test in each.passing],
            cannot_run_without=[test.id for each in self._new_tests for test in each.cannot_run],
            unrun_lines=[f"{path}:{_ranges(lines)}" for path, lines in sorted(unrun.items()) if lines],
            notes=self.notes + [f"Not verified: {each.reason}." for each in self._faults if advises],
        )
        return None if proof == TestProof() else proof

    @property
    def _unique_findings(self) -> list[Gap]:
        """Two suites may run the same tests. A finding is intended only if it is for both."""
        return list(
            {each.fingerprint: each for each in sorted(self.findings, key=lambda each: not each.intended)}.values()
        )

    def _code_id(self, what: str, paths: Collection[str]) -> str:
        return fingerprint([what, {path: self._edits.head.states.get(path) for path in paths}])


def _ranges(lines: list[int]) -> str:
    """As in 3-5, 9."""
    runs = ([line for _, line in run] for _, run in groupby(enumerate(lines), lambda each: each[1] - each[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
