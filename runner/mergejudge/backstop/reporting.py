"""Sets up the reporters of the runners that a suite starts, and reads what they wrote."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mergejudge.backstop.counting import as_reported, covers
from mergejudge.backstop.reporters.base import NOT_REACHED, PLUGINS, RESULTS, ROOT_FILE, FinishedRun, Report, Reporter
from mergejudge.backstop.reporters.registry import REPORTERS
from mergejudge.backstop.runners import command_texts, expected_runners, runners_of
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import Backstop
from mergejudge.core.errors import NoResult
from mergejudge.core.text import printable
from mergejudge.repo.tree import Tree
from mergejudge.results.case_result import TestCounts
from mergejudge.results.test_result import TestResult
from mergejudge.sandbox.base import SETUP_TIMEOUT, TMP, Sandbox

_PLUGINS = "mergejudge-plugins"
_RESULTS = "mergejudge-results"
_FOLDERS = f'export {PLUGINS}="$TMPDIR/{_PLUGINS}" {RESULTS}="$TMPDIR/{_RESULTS}"'
_MAX_BYTES = 500_000_000
# Such a command would get another import path if PYTHONPATH were set already.
_READS_PYTHONPATH = re.compile(r"\$[{(]?PYTHONPATH|PYTHONPATH *[?+]=")


@dataclass(frozen=True)
class Reported:
    """What the reporters wrote in one run."""

    by_runner: Mapping[str, Report]
    expected: frozenset[str]  # the runners that must report
    error: NoResult | None = None

    @property
    def tests(self) -> list[TestResult]:
        return [test for runner in self.by_runner for test in self._tests_of(runner)]

    @property
    def ran_every_test(self) -> bool:
        if not all(map(self._tests_of, self.expected)):
            return False
        return all(report.ran_every_test for report in self.by_runner.values() if report.tests)

    def is_complete(self, printed: TestCounts | None, *, is_whole: bool) -> bool:
        """When only some tests were asked for, a runner may have none of them."""
        reports = self.by_runner.values()
        if is_whole:
            # After a failure, the script may not have started the other runners.
            has_failed = any(test.outcome == "failed" for test in self.tests)
            all_reported = has_failed or (bool(self.tests) and all(map(self._tests_of, self.expected)))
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

    def ran_nothing(self, runner: str) -> bool:
        """Unlike a runner that its reporter did not reach."""
        return self.by_runner.get(runner, NOT_REACHED).has_started and not self._tests_of(runner)

    def _tests_of(self, runner: str) -> list[TestResult]:
        return list(self.by_runner.get(runner, NOT_REACHED).tests)


@dataclass(frozen=True)
class Reporting:
    by_runner: Mapping[str, Reporter]
    expected: frozenset[str]

    @classmethod
    def of(cls, backstop: Backstop, snapshot: Snapshot) -> "Reporting":
        """A suite that names its own JUnit files gets no reporter."""
        runners = set() if backstop.junit else set(runners_of(backstop, snapshot))
        if _READS_PYTHONPATH.search(command_texts(backstop, snapshot)):
            runners -= {"pytest", "unittest"}
        by_runner = {runner: reporter for runner, reporter in REPORTERS.items() if runner in runners}
        return cls(by_runner, frozenset(expected_runners(backstop, snapshot)))

    @property
    def can_select(self) -> bool:
        able = {runner for runner, reporter in self.by_runner.items() if reporter.can_select}
        return bool(self.expected) and self.expected <= able

    def files(self) -> dict[str, bytes]:
        return {f"{TMP}/{_PLUGINS}/{path}": content for each in self._all() for path, content in each.files().items()}

    async def prepare(self, sandbox: Sandbox, only: Sequence[TestResult]) -> str:
        """The shell line that comes before the user's command."""
        if not self.by_runner:
            return ""
        wanted = [as_reported(test) for test in only]
        lines = [
            _FOLDERS,
            f'rm -rf "${RESULTS}"; mkdir -p "${RESULTS}"; pwd -P >"${RESULTS}/{ROOT_FILE}"',
            *(reporter.prepare(wanted) for reporter in self._all()),
        ]
        # The names of many tests do not fit on a command line.
        script = '"$TMPDIR/mergejudge-reporters.sh"'
        await sandbox.run(f"cat > {script}", SETUP_TIMEOUT, "\n".join(lines).encode(errors="replace"))
        return f". {script}"

    async def read(self, sandbox: Sandbox, output: str, tree: Tree) -> Reported:
        if not self.by_runner:
            return Reported({}, self.expected)
        if gathering := [line for reporter in self._all() if (line := reporter.gather())]:
            await sandbox.run("\n".join([_FOLDERS, *gathering]), SETUP_TIMEOUT)
        written = (await sandbox.collect(f"{TMP}/{_RESULTS}", _MAX_BYTES)).files
        run = FinishedRun(written, printable(output), tree)
        reports = {}
        damage = None
        for runner, reporter in self.by_runner.items():
            try:
                reports[runner] = reporter.read(run)
            except NoResult as error:
                damage = error
        return Reported(reports, self.expected, damage)

    def _all(self) -> list[Reporter]:
        return list(self.by_runner.values())
