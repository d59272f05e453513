"""Runs a test suite on one commit. The exit code decides, and a test report can only make the outcome stricter."""

import shlex
from dataclasses import replace

from mergejudge.backstop.blame import KILLED, NOT_FOUND, Execution, StoppedAt
from mergejudge.backstop.checkout import open_checkout
from mergejudge.backstop.counting import from_output
from mergejudge.backstop.junit import Reports, from_reports
from mergejudge.backstop.runners import own_pytest_report, runners_of
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import Backstop
from mergejudge.core.errors import NoResult
from mergejudge.core.text import count, some
from mergejudge.core.values import Outcome
from mergejudge.results.case_result import TestCounts
from mergejudge.sandbox.base import TMP, CommandResult, Sandbox, strict
from mergejudge.sandbox.provider import Sandboxes

# Exit codes of pytest.
_PYTEST_NOT_COLLECTED = 2
_PYTEST_USAGE_ERROR = 4
_PYTEST_FOUND_NOTHING = 5

_NO_PYTEST = ("No module named pytest", "No module named 'pytest'")
# A sitecustomize.py that lists the tests in which a subtest passes.
_NOTE_SUBTESTS = b"""
import os, unittest
add = unittest.TestResult.addSubTest
def note(self, test, subtest, error):
    if error is None:
        with open(os.path.join(os.path.dirname(__file__), "passed"), "a") as passed:
            print(test.id(), file=passed)
    add(self, test, subtest, error)
unittest.TestResult.addSubTest = note
"""


async def run_suite(backstop: Backstop, snapshot: Snapshot, sandboxes: Sandboxes, case_inputs: set[str]) -> Execution:
    runners = runners_of(backstop, snapshot)
    if runners == ["pytest"] and not backstop.junit:
        backstop = backstop.model_copy(update={"junit": own_pytest_report(backstop, snapshot)})
    script = strict(f"{_runner_options(backstop, snapshot, runners, case_inputs)}\n{backstop.run}")
    done = None
    try:
        async with open_checkout(snapshot.tree, sandboxes, backstop.image or "", backstop.setup, {}) as sandbox:
            reports = await Reports.watch(sandbox, snapshot.tree, backstop.junit)
            done = await sandbox.run(script, backstop.timeout)
            if done.exit_code is None:
                reason = f"the tests did not finish within their timeout of {backstop.timeout:g} s"
                return Execution(StoppedAt.UNKNOWN, Outcome.FAIL, reason, done.output)
            tests = await _count(backstop, runners, reports, done)
            if done.exit_code == 0 and not backstop.junit and not (tests and tests.failed):
                _require_tests_of_each(runners, snapshot, done.output)
            if "unittest" in runners and done.exit_code == 0 and tests and tests.skipped and not tests.passed:
                passed = await _count_partly_passed(sandbox, script, backstop.timeout)
                tests = tests.model_copy(update={"passed": passed})
    except NoResult as error:
        stopped = Execution.prevented_by(error)
        if done is None:
            return stopped
        stopped_at = StoppedAt.END if error.outcome is Outcome.GAP else StoppedAt.UNKNOWN
        return replace(stopped, stopped_at=stopped_at, output=done.output, exit_code=done.exit_code)
    stopped_at, outcome, reason = _read_exit(done, tests, "pytest" in runners)
    return Execution(stopped_at, outcome, reason, done.output, done.exit_code, tests)


def outcome_of(succeeded: bool, tests: TestCounts | None, what: str, how: str = "") -> tuple[Outcome, str]:
    if tests and tests.failed:
        names = f": {some(tests.failing)}" if tests.failing else ""
        return Outcome.FAIL, f"{count(tests.failed, 'test')} failed{names}"
    if not succeeded:
        return Outcome.FAIL, f"{what} failed{how}"
    if tests is None:
        return Outcome.PASS, f"{what} succeeded; its tests were not counted"
    if not tests.passed:
        return Outcome.GAP, "no test ran" + (f" ({tests.skipped} skipped)" if tests.skipped else "")
    return Outcome.PASS, str(tests)


def _runner_options(backstop: Backstop, snapshot: Snapshot, runners: list[str], case_inputs: set[str]) -> str:
    ignored = shlex.quote(shlex.join(f"--ignore={path}" for path in _ignored_by_pytest(snapshot, case_inputs)))
    report = "" if backstop.junit or own_pytest_report(backstop, snapshot) else " --junitxml=$TMPDIR/junit.xml"
    # Only with -v does go name the tests that pass.
    verbose_go = '\nexport GOFLAGS="$(go env GOFLAGS) -v"' if "go" in runners else ""
    return f'export PYTEST_ADDOPTS={ignored}"{report}"{verbose_go}'


def _ignored_by_pytest(snapshot: Snapshot, case_inputs: set[str]) -> list[str]:
    """Tests among a skill's eval inputs often fail on purpose, and those in a run folder are only copies."""
    tree = snapshot.tree
    ignored = set()
    for folder in snapshot.skills.evals_folders:
        for name, real in tree.under(folder):
            first, slash, _ = name.partition("/")
            if name.endswith(".py") and (real in case_inputs or (slash and first not in ("test", "tests"))):
                ignored.add(f"{folder}/{first}")
    return [*sorted(ignored), *tree.run_folders]


async def _count(backstop: Backstop, runners: list[str], reports: Reports, done: CommandResult) -> TestCounts | None:
    # npm test may start a runner of any language.
    printed = from_output(done.output, () if "node" in runners else runners)
    try:
        written = await reports.written()
        if not written and not backstop.junit:
            if printed is None and runners:
                raise NoResult("the test runner did not report how many tests ran")
            return printed
        reported = from_reports(written, backstop.junit or "junit.xml")
    except NoResult:
        if done.exit_code == 0 and not (printed and printed.failed):
            raise
        return printed  # a failure counts even without a report
    # A script may run several suites, of which pytest's own report covers only the last run of pytest.
    is_partial = len(runners) > 1 or not reported.passed + reported.failed
    if printed and is_partial and not backstop.junit and printed.failed >= reported.failed:
        return printed
    return reported


def _require_tests_of_each(runners: list[str], snapshot: Snapshot, output: str) -> None:
    """With several runners, each must have run a test. Raises NoResult."""
    npm_starts_another = set(runners_of(Backstop(run="npm test"), snapshot)) != {"node"}
    expected = set(runners) - ({"node"} if npm_starts_another else set())
    if len(expected) < 2:
        return
    for runner in sorted(expected):
        counted = from_output(output, [runner])
        if counted is None and runner == "pytest":  # with -qq it prints no summary
            continue
        if not (counted and counted.passed):
            raise NoResult(f"{runner} ran no tests, or did not report how many")


async def _count_partly_passed(sandbox: Sandbox, script: str, timeout: float) -> int:
    """unittest prints the same for a skipped test as for one skipped subtest, so a second run tells them apart."""
    folder = '"$TMPDIR/subtests"'
    await sandbox.run(f"mkdir {folder} && cat > {folder}/sitecustomize.py", timeout, _NOTE_SUBTESTS)
    await sandbox.run(f"export PYTHONPATH={folder}${{PYTHONPATH:+:$PYTHONPATH}}\n{script}", timeout)
    noted = await sandbox.collect(f"{TMP}/subtests/passed", 100_000_000)
    return len(set(noted.files.get(".", b"").splitlines()))


def _read_exit(done: CommandResult, tests: TestCounts | None, is_pytest: bool) -> tuple[StoppedAt, Outcome, str]:
    code = done.exit_code
    counted = tests or TestCounts()
    if code and not counted.failed and (cause := _why_not_started(done, is_pytest and not counted.passed)):
        return StoppedAt.START, Outcome.BLOCKED, cause
    found_nothing = code == _PYTEST_FOUND_NOTHING and tests is not None and not tests.passed
    outcome, reason = outcome_of(code == 0 or found_nothing, tests, "the command", f" with exit code {code}")
    # Runners count a file that they cannot import as a failed test. A linter may fail after the tests have passed.
    has_results = counted.passed and counted.failed
    if is_pytest and code == _PYTEST_NOT_COLLECTED:
        return StoppedAt.LOADING, outcome, reason
    return StoppedAt.UNEXPLAINED if outcome is Outcome.FAIL and not has_results else StoppedAt.END, outcome, reason


def _why_not_started(done: CommandResult, is_pytest: bool) -> str | None:
    if done.exit_code == NOT_FOUND or any(line.endswith(_NO_PYTEST) for line in done.output.split("\n")):
        return "the tests did not run: a tool or script that they call is missing"
    if done.exit_code == KILLED:
        return "the tests were killed, most likely at the memory limit"
    # An error in the repository's own conftest.py has this exit code too.
    if is_pytest and done.exit_code == _PYTEST_USAGE_ERROR and "while loading conftest" not in done.output:
        return "the tests did not run: pytest rejected its options or settings"
    return None
