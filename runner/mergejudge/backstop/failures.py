"""Finds out why each test failed: the change broke it, it is flaky, or it fails on the base branch too."""

import re
from dataclasses import dataclass, field

from mergejudge.backstop.blame import Execution, StoppedAt
from mergejudge.backstop.edited_tests import EditedTests
from mergejudge.backstop.sides import MAX_RERUNS, Reruns, Side
from mergejudge.core.text import shorten
from mergejudge.core.values import Outcome
from mergejudge.results.test_result import FailedTest, FailureLabel, TestResult
from mergejudge.trials.sampling import fisher_p_value

BROKEN_P_VALUE = 0.01  # at or below this, the test fails more often with the change
UNCLEAR_P_VALUE = 0.15  # above this, nothing suggests that it does
MAX_FRESH_RUNS = 3
MESSAGE_CHARS = 500
_VARYING = re.compile(r"/[^\s:'\"]+|\w+")


@dataclass(frozen=True)
class Investigation:
    failed: list[FailedTest]
    last: Execution  # the whole run of the head that shows best which tests ran
    base: Execution | None


def failed_tests(execution: Execution) -> list[TestResult]:
    return [test for test in (execution.each_test or {}).values() if test.outcome == "failed"]


def has_failed_tests(execution: Execution) -> bool:
    """Unlike a run that could not load its tests, or that stopped before them."""
    has_run = execution.stopped_at >= StoppedAt.UNEXPLAINED
    return execution.outcome is Outcome.FAIL and has_run and bool(failed_tests(execution))


def worth_rerunning(execution: Execution, edited: EditedTests) -> list[TestResult]:
    """A test that the change edits is never excused, so one failure is enough."""
    if not has_failed_tests(execution):
        return []
    return [test for test in failed_tests(execution) if not edited.has(test)]


@dataclass
class Investigator:
    head: Side
    first: Execution
    reruns: Reruns  # on the head, without the first failure, since the tests were chosen for it
    edited: EditedTests
    base: Execution | None = None
    base_reruns: Reruns = field(default_factory=Reruns)
    _base_tests: dict[str, TestResult] = field(default_factory=dict)  # by their ids at the head

    async def run(self) -> Investigation:
        await self._run_on_base()
        failed = {test.id: test for test in failed_tests(self.first)}
        labels = {id_: self._label(test) for id_, test in failed.items()}
        last = self.first
        if FailureLabel.FLAKY in labels.values():
            last = await self._confirm_flaky(failed, labels)
        return Investigation([self._described(failed[id_], label) for id_, label in labels.items()], last, self.base)

    async def _run_on_base(self) -> None:
        """Never from the cache: a dependency or the date may have broken a test since."""
        base = self.head.on_base()
        suspects = worth_rerunning(self.first, self.edited)
        if base is None or not suspects:
            return

        def by_id_at_head(execution: Execution) -> dict[str, TestResult]:
            return {self.edited.id_at_head(test): test for test in (execution.each_test or {}).values()}

        def to_rerun(execution: Execution) -> list[TestResult]:
            there = by_id_at_head(execution)
            ran = [test.id for test in suspects if test.id in there]
            return [there[id_] for id_ in ran if self.reruns.failures[id_] or there[id_].outcome == "failed"]

        # Rates need as many runs on both sides. Otherwise one pass shows that the test can be rerun at all.
        has_rate = any(0 < self.reruns.failures[test.id] < self.reruns.runs[test.id] for test in suspects)
        self.base, self.base_reruns = await base.run_and_rerun(to_rerun, MAX_RERUNS if has_rate else 1)
        self._base_tests = by_id_at_head(self.base)

    def _on_base(self, id_: str) -> TestResult | None:
        """Its result in the base's whole run, if it ran there."""
        result = self._base_tests.get(id_)
        return result if result and result.outcome != "skipped" else None

    def _base_counts(self, id_: str) -> tuple[int, int]:
        """Failures and runs."""
        result = self._on_base(id_)
        if result is None:
            return 0, 0
        return self.base_reruns.failures[result.id] + (result.outcome == "failed"), self.base_reruns.runs[result.id] + 1

    def _label(self, test: TestResult) -> FailureLabel:
        checkout = self.head.change.base
        if self.edited.has(test):
            return FailureLabel.NEW
        if checkout is None:
            is_rare = 2 * (self.reruns.failures[test.id] + 1) <= self.reruns.runs[test.id] + 1
            return FailureLabel.FLAKY if is_rare else FailureLabel.FAILING
        if self.base is None or self.base.each_test is None or not checkout.is_whole:
            return FailureLabel.FAILING
        if on_base := self._on_base(test.id):
            return self._compared(test, on_base)
        # An id with the time in it never comes again.
        there = (each for each in failed_tests(self.base) if each.id not in (self.first.each_test or {}))
        if not self.reruns.runs[test.id] and any((each.file, each.name) == (test.file, test.name) for each in there):
            return FailureLabel.DIFFERENT
        if not self.base.ran_to_the_end:
            return FailureLabel.FAILING
        # A whole file gets a result only when it fails.
        return FailureLabel.BROKEN if self.head.change.keeps(test.id) and test.id in checkout.tree else FailureLabel.NEW

    def _compared(self, test: TestResult, on_base: TestResult) -> FailureLabel:
        failures = self.reruns.failures[test.id]
        runs = self.reruns.runs[test.id]
        base_failures, base_runs = self._base_counts(test.id)
        if failures == runs:
            if base_failures == base_runs:
                return _as_on_base(test, on_base)
            if self._cannot_be_rerun(test.id):
                return FailureLabel.FLAKY  # only whole runs can tell, and those come next
            if not base_failures:
                return FailureLabel.BROKEN
        p_value = fisher_p_value(_as_trials(failures, runs), _as_trials(base_failures, base_runs))
        if p_value <= BROKEN_P_VALUE:
            return FailureLabel.BROKEN
        if failures == runs or (failures and not base_failures) or p_value <= UNCLEAR_P_VALUE:
            return FailureLabel.UNCLEAR
        return FailureLabel.FLAKY

    def _cannot_be_rerun(self, id_: str) -> bool:
        """It needs the tests before it, or the command works only once in a sandbox."""
        on_base = self._on_base(id_)
        if on_base is None or on_base.outcome != "passed":
            return False
        runs = self.base_reruns.runs[on_base.id]
        return self.base_reruns.failures[on_base.id] == runs and (runs > 0 or not self.reruns.runs[id_])

    async def _confirm_flaky(self, failed: dict[str, TestResult], labels: dict[str, FailureLabel]) -> Execution:
        """A flaky test must also pass in a whole run in a fresh sandbox. Updates both dicts, and returns that run.

        Its reruns may have passed only because they ran alone, or because the first run left something behind.
        """
        flaky = {id_ for id_, label in labels.items() if label is FailureLabel.FLAKY}
        failing_in: list[dict[str, TestResult]] = []
        confirming = None
        while confirming is None and len(failing_in) < MAX_FRESH_RUNS:
            fresh = await self.head.run()
            failing = {test.id: test for test in failed_tests(fresh)}
            failing_in.append(failing)
            passed = {test.id for test in (fresh.each_test or {}).values() if test.outcome == "passed"}
            has_no_other_failure = fresh.outcome is Outcome.PASS or (failing and failing.keys() <= labels.keys())
            if flaky <= passed and has_no_other_failure:
                confirming = fresh

        always_failing = set(failing_in[0]).intersection(*failing_in)
        for id_ in flaky:
            never_failed_on_base = self.base and (self._cannot_be_rerun(id_) or not self._base_counts(id_)[0])
            failed_again = any(id_ in failing for failing in failing_in)
            if confirming is None or (failed_again and never_failed_on_base):
                labels[id_] = FailureLabel.UNCLEAR
        # That includes a test which the first run did not reach.
        for id_ in sorted(always_failing - (labels.keys() - flaky)):
            test = failed.setdefault(id_, failing_in[0][id_])
            labels[id_] = self._label_of_a_steady_failure(test)
        return confirming or self.first

    def _label_of_a_steady_failure(self, test: TestResult) -> FailureLabel:
        on_base = self._on_base(test.id)
        if self.edited.has(test):
            return FailureLabel.NEW
        if on_base is None:
            return FailureLabel.FAILING
        if on_base.outcome == "failed":
            return _as_on_base(test, on_base)
        is_flaky_there = self.base_reruns.failures[on_base.id] and not self._cannot_be_rerun(test.id)
        return FailureLabel.UNCLEAR if is_flaky_there else FailureLabel.BROKEN

    def _described(self, test: TestResult, label: FailureLabel) -> FailedTest:
        base_failures, base_runs = self._base_counts(test.id)
        return FailedTest(
            id=test.id,
            label=label,
            message=shorten(test.message, MESSAGE_CHARS),
            reruns=self.reruns.runs[test.id],
            rerun_failures=self.reruns.failures[test.id],
            base_runs=base_runs,
            base_failures=base_failures,
        )


def _as_on_base(test: TestResult, on_base: TestResult) -> FailureLabel:
    """An old failure must not hide a new one under the same id, as in another subtest."""
    is_same = _shape(test.message) == _shape(on_base.message)
    return FailureLabel.ALREADY_FAILING if is_same else FailureLabel.DIFFERENT


def _shape(message: str) -> list[str]:
    """Its words, without paths or words with a digit, which differ between runs."""
    return [word for word in _VARYING.findall(message) if not re.search(r"^/|\d", word)]


def _as_trials(failures: int, runs: int) -> list[bool]:
    return [number >= failures for number in range(runs)]
