"""Finds out why each test failed: the change broke it, it is flaky, or it fails on the base branch too."""

from collections.abc import Mapping
from dataclasses import dataclass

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
    """A test that the change adds or edits is never excused, so one failure is enough."""
    if not has_failed_tests(execution):
        return []
    return [test for test in failed_tests(execution) if not edited.has(test)]


async def investigate(head: Side, first: Execution, reruns: Reruns, edited: EditedTests) -> Investigation:
    suspects = worth_rerunning(first, edited)
    base_side = head.on_base()
    base = None
    base_runs = Reruns()
    if base_side and suspects:
        base, base_runs = await _run_on_base(base_side, suspects, reruns)

    labels = {test.id: FailureLabel.NEW for test in failed_tests(first)}
    for test in suspects:
        if head.change.base is None:
            is_rare = 2 * (reruns.failures[test.id] + 1) <= reruns.runs[test.id] + 1
            labels[test.id] = FailureLabel.FLAKY if is_rare else FailureLabel.FAILING
        elif base is None or base.each_test is None or not head.change.base.is_whole:
            labels[test.id] = FailureLabel.FAILING
        elif base_runs.runs[test.id]:
            labels[test.id] = _compared(test.id, reruns, base_runs)
        elif not base.ran_to_the_end:
            labels[test.id] = FailureLabel.FAILING

    last = first
    if FailureLabel.FLAKY in labels.values() and not any(label.is_red for label in labels.values()):
        last, labels = await _confirm_flaky(head, first, labels, base, base_runs)
    results = dict(last.each_test or {}) | {test.id: test for test in failed_tests(first)}
    failed = [
        FailedTest(
            id=id_,
            label=label,
            message=shorten(results[id_].message, MESSAGE_CHARS),
            reruns=reruns.runs[id_],
            rerun_failures=reruns.failures[id_],
            base_runs=base_runs.runs[id_],
            base_failures=base_runs.failures[id_],
        )
        for id_, label in labels.items()
    ]
    return Investigation(failed, last, base)


async def _run_on_base(base: Side, suspects: list[TestResult], head: Reruns) -> tuple[Execution, Reruns]:
    """Never from the cache: a dependency or the date may have broken a test since."""

    def to_rerun(execution: Execution) -> list[TestResult]:
        """Not a test that always fails here and has passed there, nor one that has not failed again here."""
        found = []
        for test in suspects:
            result = (execution.each_test or {}).get(test.id)
            is_mixed_here = 0 < head.failures[test.id] < head.runs[test.id]
            if result and (result.outcome == "failed" or is_mixed_here):
                found.append(test)
        return found

    execution, runs = await base.run_and_rerun(to_rerun, passes_that_suffice=MAX_RERUNS)
    runs.add(execution, suspects)
    return execution, runs


def _compared(id_: str, head: Reruns, base: Reruns) -> FailureLabel:
    """The head's first failure is left out of the rates, since the test was chosen for it."""
    always_fails_here = head.failures[id_] == head.runs[id_]
    if always_fails_here and base.failures[id_] == base.runs[id_]:
        return FailureLabel.ALREADY_FAILING
    if always_fails_here and not base.failures[id_]:
        return FailureLabel.BROKEN
    p_value = fisher_p_value(_as_trials(id_, head), _as_trials(id_, base))
    if p_value <= BROKEN_P_VALUE:
        return FailureLabel.BROKEN
    only_fails_here = head.failures[id_] and not base.failures[id_]
    if always_fails_here or only_fails_here or p_value <= UNCLEAR_P_VALUE:
        return FailureLabel.UNCLEAR
    return FailureLabel.FLAKY


def _as_trials(id_: str, reruns: Reruns) -> list[bool]:
    return [number >= reruns.failures[id_] for number in range(reruns.runs[id_])]


async def _confirm_flaky(
    head: Side, first: Execution, labels: Mapping[str, FailureLabel], base: Execution | None, base_runs: Reruns
) -> tuple[Execution, dict[str, FailureLabel]]:
    """A flaky test must also pass in a whole run in a fresh sandbox.

    Its reruns may have passed only because they ran alone, or because the first run left something behind.
    """
    flaky = {id_ for id_, label in labels.items() if label is FailureLabel.FLAKY}
    always_failed = set(flaky)
    for _ in range(MAX_FRESH_RUNS):
        fresh = await head.run()
        passed = {test.id for test in (fresh.each_test or {}).values() if test.outcome == "passed"}
        failing = {test.id for test in failed_tests(fresh)}
        always_failed &= failing
        has_no_other_failure = fresh.outcome is Outcome.PASS or (failing and failing <= labels.keys() - flaky)
        if flaky <= passed and has_no_other_failure:
            return fresh, dict(labels)

    final = dict(labels)
    failed_on_base = {test.id for test in failed_tests(base)} if base else set()
    for id_ in flaky:
        final[id_] = FailureLabel.UNCLEAR
        if id_ in always_failed and base is None:
            final[id_] = FailureLabel.FAILING
        elif id_ in always_failed and id_ in failed_on_base:
            final[id_] = FailureLabel.ALREADY_FAILING
        elif id_ in always_failed and not base_runs.failures[id_]:
            final[id_] = FailureLabel.BROKEN
    return first, final
