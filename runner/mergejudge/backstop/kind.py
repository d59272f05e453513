"""The backstop as a kind of case: one case for each test suite."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Any

from mergejudge.backstop.discovery import backstops_we_run, detected_in
from mergejudge.backstop.lost_tests import test_changes
from mergejudge.backstop.runner_settings import runner_changes
from mergejudge.backstop.running import result_of_job, run_backstop
from mergejudge.backstop.uncovered import new_suites, suites_to_run, unrun_suites
from mergejudge.backstop.unrun_tests import UnrunTests
from mergejudge.cases.case import Case
from mergejudge.cases.change import Change
from mergejudge.cases.discovery import Discovery
from mergejudge.cases.findings import Findings
from mergejudge.cases.kind import CaseKind
from mergejudge.cases.scope import TeamJob
from mergejudge.cases.services import Services
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import FILE_NAME, Backstop
from mergejudge.core.text import one_line
from mergejudge.results.case_result import CaseResult
from mergejudge.results.manifest import Gap


class BackstopCase(Case):
    kind: str = "backstop"
    source: Backstop | TeamJob
    configured_in: str | None

    @property
    def summary(self) -> str:
        if isinstance(self.source, TeamJob):
            return "a job of your own"
        return f"{one_line(self.source.run)} (in {self.source.image})\n{self.source.setup or ''}"

    @property
    def settings(self) -> list[tuple[str, str]]:
        """They come from the configuration or the command line, which are compared as a whole."""
        return []

    def listing(self) -> dict[str, Any]:
        return super().listing() | {"file": self.configured_in}


class Backstops(CaseKind[BackstopCase]):
    always_runs = True

    def discover(self, snapshot: Snapshot) -> Discovery[BackstopCase]:
        cases = _cases(backstops_we_run(snapshot), snapshot)
        detected = {f"backstop/{suite.name}" for suite in detected_in(snapshot)}
        return Discovery(
            cases,
            set_aside=detected - {case.id for case in cases},
            is_guessed=not (snapshot.config.backstop or snapshot.scope.team_job),
        )

    def select(self, cases: list[BackstopCase], change: Change, findings: Findings) -> list[BackstopCase]:
        cases = _cases(suites_to_run(change), change.head)
        if not cases:
            findings.notes.append("No tests were found at the repository's root, so there is no backstop.")
        if not change.scope.team_job:
            _report_unconfigured_suites(change, findings)
        return cases

    def select_for_patch(
        self, ran: list[BackstopCase], change: Change, patched: Change, findings: Findings
    ) -> list[BackstopCase]:
        return _cases(suites_to_run(patched), patched.head)

    def weakenings(self, base: Snapshot, head: Snapshot) -> Iterator[Gap]:
        yield from runner_changes(base, head)
        yield from test_changes(base, head)

    async def run(self, cases: Sequence[BackstopCase], change: Change, services: Services) -> None:
        unrun = UnrunTests(change.head)

        async def run_case(case: BackstopCase) -> CaseResult:
            if isinstance(case.source, TeamJob):
                return result_of_job(case.source, change.head.tree)
            return await run_backstop(case.source, change, services, unrun)

        async with asyncio.TaskGroup() as group:
            for case in cases:
                group.create_task(services.run_and_record(case, run_case))
        services.folder.gaps.extend(unrun.gaps())


def _cases(suites: list[Backstop], snapshot: Snapshot) -> list[BackstopCase]:
    sources: list[Backstop | TeamJob | None] = [*suites, snapshot.scope.team_job]
    file = FILE_NAME if snapshot.config.backstop else None
    return [BackstopCase(id=f"backstop/{each.name}", source=each, configured_in=file) for each in sources if each]


def _report_unconfigured_suites(change: Change, findings: Findings) -> None:
    added = new_suites(change.base, change.head)
    for suite in unrun_suites(change.head):
        missing = f"No [[backstop]] in {FILE_NAME} names the {suite.name} suite"
        if not any(each.run == suite.run for each in added):
            findings.notes.append(f"{missing}, so it was not run.")
        elif change.base:  # once this is merged, the suite would look left out on purpose
            reason = f"{missing}, which is new. Add one so that it keeps running"
            findings.add_gap(reason, about=["new suite", suite.name])
        else:
            findings.notes.append(f"{missing}, so it ran as detected. To leave it out, waive backstop/{suite.name}.")
