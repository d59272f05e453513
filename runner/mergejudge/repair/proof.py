"""Proves that a patch fixes what failed and breaks nothing, by a fresh run on a patched copy with no retries."""

from dataclasses import dataclass, replace

from mergejudge.cases.case import Case, for_each_agent
from mergejudge.cases.findings import Findings
from mergejudge.cases.services import Services
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.text import some
from mergejudge.core.values import Label, Outcome
from mergejudge.repair.rejection import Cause, Rejection
from mergejudge.results.case_result import CaseResult, TestCounts
from mergejudge.results.folder import RunFolder
from mergejudge.results.grades import Attempt
from mergejudge.results.repair import Effect, Patch
from mergejudge.results.suite import SuiteResult
from mergejudge.results.task_layout import Arm
from mergejudge.run.execute import execute
from mergejudge.run.plan import Plan

_STATES = {Outcome.PASS: "passed", Outcome.FAIL: "failed", Outcome.TOLERATED: "tolerated"}


def failures_of(result: CaseResult) -> set[str]:
    """The assertions and tests that failed on the first attempt, each prefixed with the case's id."""
    if result.outcome is not Outcome.FAIL and not result.healed:
        return set()
    names = [grade.text for grade in result.first_grades if grade.outcome == "fail"]
    if result.command_run and result.command_run.tests:
        labelled = [test.id for test in result.command_run.failed_tests if test.label.is_red]
        names = labelled or result.command_run.tests.failing
    return {f"{result.id}: {name}" for name in names} or {result.id}


@dataclass(frozen=True)
class Proof:
    before: dict[str, CaseResult]
    after: dict[str, CaseResult]  # only the cases that ran again
    cases: list[Case]

    @property
    def results(self) -> list[CaseResult]:
        """The latest result of every case."""
        return list({**self.before, **self.after}.values())

    @property
    def fixed(self) -> list[str]:
        failed = {id_ for id_, result in self.before.items() if failures_of(result)}
        return [id_ for id_, result in self.after.items() if id_ in failed and _is_fixed(self.before[id_], result)]

    @property
    def broken(self) -> list[str]:
        return [id_ for id_, result in self.after.items() if _is_worse(self.before.get(id_), result)]

    @property
    def unproven(self) -> list[CaseResult]:
        """The cases with no result, except those that the patch breaks or that wait for an earlier case."""
        broken = set(self.broken)
        found = []
        for result in self.after.values():
            # A gap with no details is a case that cannot run with any patch.
            has_no_result = result.outcome is Outcome.BLOCKED or (result.outcome is Outcome.GAP and result.result)
            if has_no_result and not (result.id in broken or result.blocked_by or _is_as_good_as_needed(result)):
                found.append(result)
        return found

    @property
    def rejection(self) -> Rejection | None:
        if broken := self.broken:
            return Rejection(Cause.BREAKS_CASES, f"it breaks {some(broken)}", frozenset(broken))
        if unproven := self.unproven:
            return Rejection(Cause.NOT_PROVEN, f"it could not be proven: {unproven[0].id}: {unproven[0].reason}")
        return None if self.fixed else Rejection(Cause.FIXES_NOTHING, "it fixes nothing")

    @property
    def effects(self) -> list[Effect]:
        """What changed or still fails comes first."""
        effects = [
            Effect(id=id_, before=_state(self.before.get(id_)), after=_state(result))
            for id_, result in self.after.items()
        ]
        return sorted(effects, key=lambda each: (each.before == each.after == _STATES[Outcome.PASS], each.id))


async def prove(plan: Plan, services: Services, patched: Snapshot, folder: RunFolder) -> Proof:
    change = replace(plan.change, head=patched)
    findings = Findings()
    by_kind = {
        kind: for_each_agent(kind.select_for_patch(list(ran), plan.change, change, findings), change.scope.agents)
        for kind, ran in plan.by_kind.items()
    }
    rerun = Plan(change, by_kind, findings)
    settings = replace(services.settings, baseline=False, max_retries=0)
    await execute(rerun, replace(services, folder=folder, progress=_NoProgress(), settings=settings))
    before = {result.id: result for result in services.folder.steps}
    after = {result.id: result for result in folder.steps}
    return Proof(before, after, rerun.cases)


def _is_fixed(before: CaseResult, after: CaseResult) -> bool:
    if isinstance(before.result, SuiteResult) and isinstance(after.result, SuiteResult):
        return after.outcome is Outcome.PASS and after.result.held_out_passed >= before.result.held_out_needed
    return _is_as_good_as_needed(after)


def _is_as_good_as_needed(result: CaseResult) -> bool:
    """A patch need not fix what is flaky, or fails on the base branch too."""
    if result.outcome is Outcome.TOLERATED and not result.command_run:
        trials = result.trials
        is_as_before = trials is None or trials.label is Label.PRE_EXISTING
        return is_as_before or bool(trials and all(each.all_passed for each in trials.head[: trials.planned]))
    run = result.command_run
    return result.outcome is Outcome.PASS or (
        result.outcome is not Outcome.FAIL and bool(run and run.is_no_worse_than_base)
    )


def _is_worse(before: CaseResult | None, after: CaseResult) -> bool:
    if before is None:
        return bool(failures_of(after))
    if before.command_run and after.command_run:
        is_comparable = after.outcome is not Outcome.BLOCKED
        if is_comparable and _counts_are_worse(before.command_run.tests, after.command_run.tests):
            return True
    return bool(failures_of(after) - failures_of(before))


def _counts_are_worse(before: TestCounts | None, after: TestCounts | None) -> bool:
    if before is None:
        return False
    if after is None:
        return True
    if not before.passed:  # the runner may have counted files that it could not import, and not tests
        return False
    return after.passed + after.failed < before.passed + before.failed or after.failed > before.failed


def _state(result: CaseResult | None) -> str:
    if result is None:
        return "not run"
    return "healed" if result.healed else _STATES.get(result.outcome, "unproven")


class _NoProgress:
    """Shows nothing, since the results of a patched copy would be mistaken for the commit's own."""

    def started(self, id_: str) -> None: ...

    def attempted(self, id_: str, attempt: Attempt, arm: Arm, trial: int | None) -> None: ...

    def still_running(self, id_: str, seconds: float, step: str, last_line: str) -> None: ...

    def finished(self, step: CaseResult) -> None: ...

    def patched(self, patch: Patch) -> None: ...
