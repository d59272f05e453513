"""Finds out which tests ran and how they ended, from the best source that a run has left."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mergejudge.backstop.counting import COMMON_RUNNERS, by_id, covers, from_output, from_results
from mergejudge.backstop.junit import Reports, read_reports, with_pytest_ids
from mergejudge.backstop.reporting import Reported, Reporting
from mergejudge.backstop.runners import command_texts, counting_runners, own_pytest_report, runners_of, runs_only_pytest
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import Backstop
from mergejudge.core.errors import NoResult
from mergejudge.results.case_result import TestCounts
from mergejudge.results.test_result import TestResult
from mergejudge.sandbox.base import CommandResult, Sandbox

_PYTEST_STOPPED = re.compile(
    r"^!{3,} |crashed while running|Required test coverage .* not reached|ERROR collecting", re.M
)
_IGNORES_AN_EXIT_CODE = re.compile(r"\|\||set \+e|^\t@?-", re.M)


@dataclass(frozen=True)
class Found:
    """What is known about the tests of one run."""

    counts: TestCounts | None
    each_test: Mapping[str, TestResult] | None = None
    ran_every_test: bool = False

    @classmethod
    def of(cls, tests: Sequence[TestResult], ran_every_test: bool) -> "Found":
        return cls(from_results(tests), by_id(tests), ran_every_test)


class ResultReader:
    def __init__(self, backstop: Backstop, snapshot: Snapshot, sandbox: Sandbox, reporting: Reporting) -> None:
        self.reporters_were_silent = False
        self._backstop = backstop
        self._snapshot = snapshot
        self._sandbox = sandbox
        self._reporting = reporting
        self._runners = runners_of(backstop, snapshot)
        self._counting = counting_runners(backstop, snapshot)
        self._runs_only_pytest = runs_only_pytest(backstop, snapshot)
        junit = backstop.junit or (own_pytest_report(backstop, snapshot) if self._runners == ["pytest"] else None)
        self._junit = junit and backstop.path_of(junit)

    async def watch_reports(self) -> Reports:
        """Call it before each run."""
        return await Reports.watch(self._sandbox, self._snapshot.tree, self._junit)

    async def read(self, done: CommandResult, reports: Reports, *, is_whole: bool) -> Found:
        """From the runners' reporters, else from JUnit files, else from the printed summaries."""
        # npm test may start a runner of any language.
        may_be_any = "node" in self._runners or not self._counting
        printed = from_output(done.output, [*self._runners, *(COMMON_RUNNERS if may_be_any else ())])
        reported = await self._reporting.read(self._sandbox, done.output, self._snapshot.tree)
        # If nothing but pytest runs, any other summary comes from a test's own output.
        if reported.is_complete(None if self._runs_only_pytest else printed, is_whole=is_whole):
            if done.exit_code == 0 and is_whole:
                reported.require_a_pass_of_each()
            return Found.of(reported.tests, reported.ran_every_test)
        self.reporters_were_silent |= not (reported.tests or reported.error)
        known = from_results(reported.tests)
        try:
            found = await self._without_reporters(done, reports, printed)
            if done.exit_code == 0 and not (found.counts and found.counts.failed):
                if reported.error:
                    raise reported.error
                if not self._junit:
                    self._require_tests_of_each(reported, done.output)
        except NoResult:
            if not known.failed:
                raise
            return Found(known)
        if known.failed and not (found.counts and found.counts.failed):
            return Found(known)
        return Found(found.counts) if reported.error else found

    async def _without_reporters(self, done: CommandResult, reports: Reports, printed: TestCounts | None) -> Found:
        try:
            written = await reports.written()
            if not written and not self._junit:
                if printed is None and self._counting:
                    raise NoResult("the test runner did not report how many tests ran")
                return Found(printed)
            await reports.remove(written)
            texts = command_texts(self._backstop, self._snapshot)
            succeeded = done.exit_code == 0 and not _IGNORES_AN_EXIT_CODE.search(texts)
            tests, is_whole = read_reports(written, self._junit or "junit.xml", succeeded=succeeded)
        except NoResult:
            if done.exit_code == 0 and not (printed and printed.failed):
                raise
            return Found(printed)  # a failure counts even without a report
        counts = from_results(tests)
        # A script may run several suites, of which pytest's own report covers only the last run of pytest.
        is_partial = len(self._runners) > 1 or not counts.passed + counts.failed
        if printed and is_partial and not self._junit and printed.failed >= counts.failed:
            return Found(printed)
        is_pytest_alone = self._runners == ["pytest"]
        retried = sum(test.was_retried for test in tests)
        has_all = is_whole and (is_pytest_alone or self._backstop.junit) and covers(tests, printed, retried)
        if not has_all:
            return Found(counts)
        if not self._backstop.junit:
            tests = with_pytest_ids(tests, self._snapshot.tree, self._backstop.path_of("."))
        pytest_finished = is_pytest_alone and done.exit_code == 1 and not _PYTEST_STOPPED.search(done.output)
        return Found.of(tests, pytest_finished and printed is not None)

    def _require_tests_of_each(self, reported: Reported, output: str) -> None:
        """Each runner must have run a test. Raises NoResult."""
        expected = self._reporting.expected
        for runner in sorted(expected):
            counted = from_output(output, [runner])
            if counted and counted.passed:
                continue
            if runner not in self._counting and reported.ran_nothing(runner):
                raise NoResult(f"{runner} ran no tests")
            may_print_nothing = runner == "pytest" or runner not in self._counting  # pytest with -qq
            if len(expected) > 1 and (counted or not may_print_nothing):
                raise NoResult(f"{runner} ran no tests, or did not report how many")
