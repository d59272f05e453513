"""Finds out what the new and edited tests prove: whether they fail on the base's code, and which changed lines run."""

from collections.abc import Collection
from dataclasses import dataclass
from difflib import SequenceMatcher

from mergejudge.backstop.proof.experiment import Experiment, Results
from mergejudge.backstop.proof.languages import language_of
from mergejudge.backstop.proof.plan import SuitePlan
from mergejudge.backstop.proof.tracing import trace, traced_files
from mergejudge.core.errors import NoResult
from mergejudge.core.threads import in_thread
from mergejudge.results.test_result import TestResult

CONTROL_FILES = 10  # unchanged files that get probes too, to show that the tests use the checkout's files at all


@dataclass(frozen=True)
class OnOldCode:
    fail: list[TestResult]
    passing: list[TestResult]
    cannot_run: list[TestResult]


def new_tests_of(plan: SuitePlan, old_results: Results | None) -> list[TestResult]:
    """The new and edited tests that pass, and those that pass only with the head's fixtures and expected files."""
    now = plan.passed_in(plan.at_head, plan.new_files)
    ids = plan.changed(now, old_results, are_old=False) | (old_results.ids("failed") if old_results else set())
    return [test for test in now.values() if test.id in ids]


async def run_on_old_code(plan: SuitePlan, experiment: Experiment, tests: list[TestResult]) -> OnOldCode:
    """Raises NoResult."""
    files = {test.file or "" for test in tests} & plan.expected(plan.new_files)
    await experiment.narrow_to(files if all(test.file in files for test in tests) else plan.new_files)
    results = await experiment.run_files("running the new tests on the base's code", files)
    failed = results.ids("failed")
    passed = results.ids("passed")
    # An id with the time or a random value in it never comes again, though its test runs.
    ran = {(test.file, test.name) for test in results.tests.values() if test.outcome != "skipped"}
    return OnOldCode(
        fail=[test for test in tests if test.id in failed],
        passing=[test for test in tests if test.id in passed],
        cannot_run=[test for test in tests if (test.file, test.name) not in ran],
    )


async def changed_lines_run(
    plan: SuitePlan, new: Experiment, source: Collection[str], seconds: float
) -> dict[str, dict[int, bool]]:
    """For each changed line with a statement, whether a test runs it. Raises NoResult."""
    changed = sorted(path for path in source if language_of(path) in plan.languages and path in new.tree)
    if not changed:
        return {}
    tests = await in_thread(lambda: plan.new_reach.tests_of(changed) | plan.new_files)
    files = await in_thread(lambda: traced_files(plan, plan.new_files, CONTROL_FILES, changed))
    await new.narrow_to(tests)
    found = await trace(new, files, seconds)
    if found.results.ids("failed") - plan.at_head.ids("failed") or not found.ran:
        raise NoResult("the tests do not use the traced files, or fail with them")
    lines: dict[str, dict[int, bool]] = {}
    for file in (file for file in files if file.path in changed):
        added = _added_lines(plan.edits.base.tree.text(file.path), file.code)
        by_line = lines.setdefault(file.path, {})
        for probe in file.probes:
            for line in added.intersection(probe.lines):
                by_line[line] = by_line.get(line, False) or probe in found.ran
    return lines


def _added_lines(before: str, after: str) -> set[int]:
    old, new = ([line.strip() for line in text.split("\n")] for text in (before, after))
    blocks = SequenceMatcher(None, old, new).get_opcodes()
    return {line + 1 for kind, _, _, start, end in blocks if kind != "equal" for line in range(start, end) if new[line]}
