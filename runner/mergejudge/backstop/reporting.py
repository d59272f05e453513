"""Sets up the reporters of the runners that a suite starts, and reads what they wrote."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mergejudge.backstop.counting import as_reported, covers
from mergejudge.backstop.reporters.base import PLUGINS, RESULTS, Report, Reporter
from mergejudge.backstop.reporters.registry import REPORTERS
from mergejudge.backstop.runners import command_texts, expected_runners, runners_of
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import Backstop
from mergejudge.core.errors import NoResult
from mergejudge.results.case_result import TestCounts
from mergejudge.results.test_result import TestResult
from mergejudge.sandbox.base import SETUP_TIMEOUT, TMP, Sandbox

_PLUGINS = "mergejudge-plugins"
_RESULTS = "mergejudge-results"
_MAX_BYTES = 500_000_000
# Such a command would get another import path if PYTHONPATH were set already.
_READS_PYTHONPATH = re.compile(r"\$[{(]?PYTHONPATH|PYTHONPATH *[?+]=")


@dataclass(frozen=True)
class Reported:
    """What the reporters wrote in one run."""

    by_runner: Mapping[str, list[Report]]
    expected: frozenset[str]  # the runners that must report
    error: NoResult | None = None

    @property
    def tests(self) -> list[TestResult]:
        return [test for runner in self.by_runner for test in self._tests_of(runner)]

    @property
    def ran_every_test(self) -> bool:
        if not all(map(self._tests_of, self.expected)):
            return False
        return all(report.ran_every_test for reports in self.by_runner.values() for report in reports if report.tests)

    def is_complete(self, printed: TestCounts | None, *, is_whole: bool) -> bool:
        """When only some tests were asked for, a runner may have none of them."""
        reports = [report for reports in self.by_runner.values() for report in reports]
        if is_whole:
            # After a failure, the script may not have started the other runners.
            has_failed = any(test.outcome == "failed" for test in self.tests)
            all_reported = has_failed or all(map(self._tests_of, self.expected))
        else:
            all_reported = any(report.tests or report.ran_every_test for report in reports)
        extra = sum(report.extra_in_summary for report in reports)
        return bool(reports) and all_reported and not self.error and covers(self.tests, printed, extra)

    def require_a_pass_of_each(self) -> None:
        """One runner's tests do not stand in for another's, which were all skipped. Raises NoResult."""
        if len(self.expected) > 1 and all(test.outcome != "failed" for test in self.tests):
            for runner in sorted(self.expected):
                if all(test.outcome == "skipped" for test in self._tests_of(runner)):
                    raise NoResult(f"{runner} ran no tests")

    def _tests_of(self, runner: str) -> list[TestResult]:
        return [test for report in self.by_runner.get(runner, ()) for test in report.tests]


@dataclass(frozen=True)
class Reporting:
    by_runner: Mapping[str, list[Reporter]]
    expected: frozenset[str]

    @classmethod
    def of(cls, backstop: Backstop, snapshot: Snapshot) -> "Reporting":
        """A suite that names its own JUnit files gets no reporter."""
        runners = set() if backstop.junit else set(runners_of(backstop, snapshot))
        if _READS_PYTHONPATH.search(command_texts(backstop, snapshot)):
            runners -= {"pytest", "unittest"}
        by_runner = {runner: reporters for runner, reporters in REPORTERS.items() if runner in runners}
        return cls(by_runner, frozenset(expected_runners(backstop, snapshot)))

    @property
    def can_select(self) -> bool:
        all_can = all(each.can_select for runner in self.expected for each in self.by_runner.get(runner, ()))
        return bool(self.expected) and self.expected <= self.by_runner.keys() and all_can

    def files(self) -> dict[str, bytes]:
        return {f"{TMP}/{_PLUGINS}/{path}": content for each in self._all() for path, content in each.files().items()}

    async def prepare(self, sandbox: Sandbox, only: Sequence[TestResult]) -> str:
        """The shell line that comes before the user's command."""
        if not self.by_runner:
            return ""
        wanted = [as_reported(test) for test in only]
        lines = [
            f'export {PLUGINS}="$TMPDIR/{_PLUGINS}" {RESULTS}="$TMPDIR/{_RESULTS}"',
            f'rm -rf "${RESULTS}"; mkdir -p "${RESULTS}"',
            *(reporter.prepare(wanted) for reporter in self._all()),
        ]
        # The names of many tests do not fit on a command line.
        script = '"$TMPDIR/mergejudge-reporters.sh"'
        await sandbox.run(f"cat > {script}", SETUP_TIMEOUT, "\n".join(lines).encode(errors="replace"))
        return f". {script}"

    async def read(self, sandbox: Sandbox) -> Reported:
        if not self.by_runner:
            return Reported({}, self.expected)
        written = (await sandbox.collect(f"{TMP}/{_RESULTS}", _MAX_BYTES)).files
        reports: dict[str, list[Report]] = {runner: [] for runner in self.by_runner}
        damage = None
        for runner, reporters in self.by_runner.items():
            for reporter in reporters:
                try:
                    reports[runner].append(reporter.read(written))
                except NoResult as error:
                    damage = error
        return Reported(reports, self.expected, damage)

    def _all(self) -> list[Reporter]:
        return [reporter for reporters in self.by_runner.values() for reporter in reporters]
