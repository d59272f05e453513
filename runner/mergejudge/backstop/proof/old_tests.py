"""Runs the base's tests on the head's code. One that fails there was silenced by an edit to the tests."""

import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass

from mergejudge.backstop.proof.edits import FileEdit
from mergejudge.backstop.proof.experiment import ALL_TESTS, Experiment, Results, is_not_loaded
from mergejudge.backstop.proof.plan import SuitePlan
from mergejudge.core.errors import NoResult
from mergejudge.core.text import count, shorten, some
from mergejudge.results.manifest import Gap
from mergejudge.results.test_result import TestResult

FAILURES_THAT_SUFFICE = 3  # in a row. A test that passes once is flaky
MAX_SHOWN = 3
_MESSAGE_CHARS = 600
_STEP = "running the base's tests on the new code"
_INTERFACE_MOVED = re.compile(
    r"ImportError|ModuleNotFoundError|module '[\w.]+' has no attribute"
    r"|Cannot find module|is not a (function|constructor)"
)


@dataclass(frozen=True)
class Silenced:
    tests: list[TestResult]
    edits: tuple[FileEdit, ...]
    gap: Gap
    is_about_behaviour: bool = False  # and so a description may call for it


@dataclass(frozen=True)
class OldRun:
    results: Results
    failing: list[TestResult]  # every time, though they do not fail in the head's version


async def run_old_tests(plan: SuitePlan, old: Experiment, new: Callable[[], Awaitable[Experiment]]) -> OldRun:
    """Raises NoResult."""
    await old.narrow_to(plan.old_files)
    run = await _run_until_sure(plan, old)
    if run.failing:
        # A test that needs the files which were left out fails in the head's version too.
        control = await new()
        await control.narrow_to(plan.new_files)
        failed = (await control.run_files("running the edited tests", plan.expected(plan.new_files))).ids("failed")
        if failed - plan.at_head.ids("failed") and await old.widen():
            run = await _run_until_sure(plan, old)
    if not run.results.tests and any(edit.old.tests for edit in plan.affected):
        raise NoResult("the test runner reported no test")
    gave_results = {test.file for test in run.results.tests.values()}
    declare_tests = (edit.path for edit in plan.affected if edit.is_new or not edit.old.tests)
    missing = sorted(plan.expected(plan.old_files).difference(gave_results, declare_tests))
    if missing and not run.failing and not plan.at_head.ids("failed"):
        raise NoResult(f"there was no result for {some(missing)}")
    return run


async def _run_until_sure(plan: SuitePlan, old: Experiment) -> OldRun:
    passed: set[str] = set()
    for _ in range(FAILURES_THAT_SUFFICE):
        results = await old.run_files(_STEP, plan.expected(plan.old_files))
        passed |= results.ids("passed")
        failed = [results.tests[id_] for id_ in sorted(results.ids("failed"))]
        suspects = [test for test in failed if not plan.fails_at_head(test)]
        failing = [test for test in suspects if test.id not in passed]
        if not suspects or (not failing and results.is_whole):
            break
    return OldRun(results, failing)


def findings_in(run: OldRun, plan: SuitePlan) -> Iterator[Silenced]:
    edits = plan.edits
    moved = [test for test in run.failing if is_not_loaded(test) or _INTERFACE_MOVED.search(test.message)]
    moved = [test for test in moved if edits.source and test.id != ALL_TESTS]
    if moved:
        files = some(list(dict.fromkeys(test.file or test.id for test in moved)))
        reason = f"the code's interface changed, so the base's tests in {files} cannot check it"
        behind = plan.edits_behind(moved)
        yield Silenced(moved, behind, edits.finding("silenced", behind, reason, _failures(moved[:1])))

    by_cause = defaultdict(list)
    for test in (test for test in run.failing if test not in moved):
        by_cause[plan.edits_behind([test])].append(test)
    for behind, tests in by_cause.items():
        what = "the base's tests" if tests[0].id == ALL_TESTS else f"{count(len(tests), 'test')} of the base branch"
        where = some([edit.path for edit in behind], 2)
        reason = f"the edit to {where} silences {what}, which this change's code does not pass"
        if not edits.source:
            reason = f"the edit to {where} makes {what} stop failing, with no change to the code"
        gap = edits.finding("silenced", behind, reason, _failures(tests), {test.name for test in tests})
        is_known = all(test.id != ALL_TESTS for test in tests) and run.results.is_whole
        yield Silenced(tests, behind, gap, is_about_behaviour=bool(edits.source) and is_known)


def _failures(tests: Sequence[TestResult]) -> str:
    shown = [f"{test.id}\n{_gist(test)}" for test in tests[:MAX_SHOWN]]
    more = [f"and {len(tests) - MAX_SHOWN} more"] if tests[MAX_SHOWN:] else []
    return "\n\n".join(shown + more)


def _gist(test: TestResult) -> str:
    """A traceback or a log has its cause at the end, and a stack trace at the start."""
    if test.id == ALL_TESTS or (is_not_loaded(test) and "Traceback" in test.message):
        return test.message[-_MESSAGE_CHARS:]
    return shorten(re.sub(r"(?m)^\s+at .*\n?", "", test.message).strip(), _MESSAGE_CHARS)
