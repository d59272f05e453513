"""Runs the experiments for each suite whose tests a change touches, and decides which findings gate."""

from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from mergejudge.backstop.blame import Execution
from mergejudge.backstop.discovery import backstops_of
from mergejudge.backstop.proof.edits import Edits, Overlay
from mergejudge.backstop.proof.experiment import Experiment, Results, open_experiment, results_of
from mergejudge.backstop.proof.mixing import mixed
from mergejudge.backstop.proof.new_tests import OnOldCode, changed_lines_run, new_tests_of, run_on_old_code
from mergejudge.backstop.proof.old_tests import Silenced, findings_in, run_old_tests
from mergejudge.backstop.proof.outcome import ProofOutcome
from mergejudge.backstop.proof.plan import SuitePlan
from mergejudge.backstop.proof.reach import Reach
from mergejudge.backstop.proof.review import quote_that_calls_for, special_cases
from mergejudge.backstop.proof.strength import compare_strength
from mergejudge.backstop.sides import RanTests, Side
from mergejudge.cases.base_branch import IncompleteBase
from mergejudge.cases.services import Services
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.errors import NoResult
from mergejudge.core.scratch import scratch_folder
from mergejudge.core.threads import in_thread


class Prover:
    """One for a change, shared by its suites."""

    def __init__(self, edits: Edits, services: Services) -> None:
        self.outcome = ProofOutcome(edits)
        self._edits = edits
        self._services = services
        self._has_passing_tests = False

    @cached_property
    def _reach(self) -> Reach:
        return Reach(self._edits.head, self._edits)

    async def prove(self, side: Side, execution: Execution, on_base: RanTests | None) -> None:
        """For a suite that ran to its end, and in which the change broke nothing."""
        edits = self._edits
        at_head = results_of(execution)
        self._has_passing_tests = True
        failed_on_base = {test.id for test in (on_base and on_base.each) or () if test.outcome == "failed"}
        source = _source_of(side, edits)
        if failed_on_base & at_head.ids("passed") and not edits.files:
            self.outcome.proven.update(source)
        if not await in_thread(lambda: edits.files):
            return
        async with AsyncExitStack() as exits:
            old_tests = await _mixed(exits, edits.head, edits.old_tests())
            plan = SuitePlan(side, edits, at_head, Reach(old_tests, edits), self._reach)
            if await in_thread(lambda: plan.affected):
                proof = _SuiteProof(plan, old_tests, source, failed_on_base, self.outcome, exits)
                await proof.run(self._services)

    async def review(self) -> None:
        """Has the judge look for special cases, which no experiment can find."""
        edits = self._edits
        judge = self._services.reviewer
        if not (judge and self._has_passing_tests and edits.code):
            return
        tests = await in_thread(lambda: self._reach.tests_of(edits.code))
        changed_first = sorted(tests, key=lambda path: (path not in edits.files, path))
        try:
            if finding := await special_cases(edits, changed_first, judge, self._services):
                self.outcome.findings.append(finding)
        except NoResult as error:
            self.outcome.add_failed_review(error)


@dataclass
class _SuiteProof:
    plan: SuitePlan
    old_tests: Snapshot  # with the head's code
    source: list[str]  # the changed code that the suite is there to test
    failed_on_base: set[str]
    outcome: ProofOutcome
    exits: AsyncExitStack
    silenced: list[Silenced] = field(default_factory=list)
    _new: Experiment | None = None

    async def run(self, services: Services) -> None:
        old_results = None
        try:
            old_results = await self._compare_with_old_tests() if self.plan.old_files else None
        except NoResult as error:
            self.outcome.add_failed_run(self.plan, error)
        on_old_code = await self._try_new_tests(old_results) if self.plan.edits.source else None
        for silenced in self.silenced:
            judge = services.reviewer if services.settings.description else None
            try:
                quote = None
                if judge and self._may_be_intended(silenced, on_old_code):
                    quote = await quote_that_calls_for(silenced, self.plan.edits, judge, services)
                self.outcome.findings.append(silenced.gap.model_copy(update={"intended": quote}))
            except NoResult as error:
                self.outcome.add_unread_description(self.plan, silenced.gap, error)

    async def _compare_with_old_tests(self) -> Results:
        """Raises NoResult."""
        plan = self.plan
        if any(plan.edits.base.lacks(edit.path) for edit in plan.affected):
            raise IncompleteBase
        async with open_experiment(replace(plan.side, snapshot=self.old_tests), plan.old_reach) as old:
            run = await run_old_tests(plan, old, self._head)
            self.silenced = list(findings_in(run, plan))
            self.outcome.add_old_run(plan, run)
            seconds = plan.side.change.gate.mutation_timeout
            if strength := await compare_strength(plan, old, run, self._head, seconds):
                self.outcome.add_strength(strength)
        return run.results

    async def _try_new_tests(self, old_results: Results | None) -> OnOldCode | None:
        plan = self.plan
        edits = plan.edits
        tests = new_tests_of(plan, old_results)
        if not tests:
            return None
        lines = None
        with suppress(NoResult):
            seconds = plan.side.change.gate.mutation_timeout
            if seconds and self.source:
                lines = await changed_lines_run(plan, await self._head(), self.source, seconds)
        try:
            if not edits.base.is_whole:
                raise IncompleteBase
            snapshot = await _mixed(self.exits, edits.base, edits.new_tests())
            side = replace(plan.side.on_base() or plan.side, snapshot=snapshot)
            async with open_experiment(side, Reach(snapshot, edits)) as experiment:
                found = await run_on_old_code(plan, experiment, tests)
        except NoResult as error:
            self.outcome.notes.append(f"The new tests could not be tried on the base's code: {error}.")
            return None
        self.outcome.add_new_tests(found, self.source, lines)
        return found

    def _may_be_intended(self, silenced: Silenced, on_old_code: OnOldCode | None) -> bool:
        """An edited test that also passes on the base's code is weaker, or was failing for another reason."""
        if not (silenced.is_about_behaviour and on_old_code):
            return False
        if any(edit.has_fewer_assertions or edit.has_looser_comparisons for edit in silenced.edits):
            return False
        tried = [*on_old_code.fail, *on_old_code.passing, *on_old_code.cannot_run]
        for old in silenced.tests:
            heirs = [test for test in tried if test.id == old.id]
            heirs = heirs or [test for test in tried if (test.file, test.name) == (old.file, old.name)]
            heirs = heirs or [test for test in tried if test.file == old.file]
            may_differ = on_old_code.fail + (on_old_code.cannot_run if old.id not in self.failed_on_base else [])
            if not any(test in may_differ for test in heirs):
                return False
        return True

    async def _head(self) -> Experiment:
        """It is opened when it is first needed. Raises NoResult."""
        if self._new is None:
            self._new = await self.exits.enter_async_context(open_experiment(self.plan.side, self.plan.new_reach))
        return self._new


async def _mixed(exits: AsyncExitStack, snapshot: Snapshot, overlay: Overlay) -> Snapshot:
    scratch = exits.enter_context(scratch_folder("mixed"))
    return await in_thread(lambda: mixed(snapshot, overlay, scratch))


def _source_of(side: Side, edits: Edits) -> list[str]:
    """The changed code, without what lies in the folder of another suite and not in this one's, or deeper."""
    folders = {f"{suite.dir}/" for suite in backstops_of(side.snapshot)}

    def nearest(path: str) -> str:
        return max((folder for folder in folders if path.startswith(folder)), key=len, default="")

    return [path for path in edits.code if nearest(path) in ("", f"{side.backstop.dir}/")]
