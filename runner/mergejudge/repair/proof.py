"""Whether a patch mends what failed and breaks nothing: a fresh run on a clean copy, with no critique."""

from dataclasses import dataclass, replace

from mergejudge.cases.case import Case, for_each_agent
from mergejudge.cases.findings import Findings
from mergejudge.cases.services import Services
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.text import some
from mergejudge.core.values import Outcome
from mergejudge.results.case_result import BackstopResult, CaseResult, TestCounts
from mergejudge.results.folder import RunFolder
from mergejudge.results.grades import Attempt
from mergejudge.results.repair import Effect, Patch
from mergejudge.results.task_layout import Arm
from mergejudge.run.execute import execute
from mergejudge.run.plan import Plan

_STATES = {Outcome.PASS: "passed", Outcome.FAIL: "failed", Outcome.TOLERATED: "tolerated"}


def failures_of(step: CaseResult) -> set[str]:
    """The assertions and tests that fail unaided."""
    if step.outcome is not Outcome.FAIL and not step.healed:
        return set()
    tests = step.result.tests if isinstance(step.result, BackstopResult) else None
    names = [grade.text for grade in step.first_grades if grade.outcome == "fail"] or (tests.failing if tests else [])
    return {f"{step.id}: {name}" for name in names} or {step.id}


@dataclass(frozen=True)
class Proof:
    before: dict[str, CaseResult]
    after: dict[str, CaseResult]  # those that ran again
    cases: list[Case]

    @property
    def steps(self) -> list[CaseResult]:
        return list({**self.before, **self.after}.values())

    @property
    def mended(self) -> list[str]:
        return [
            id_
            for id_, step in self.after.items()
            if step.outcome is Outcome.PASS and id_ in self.before and failures_of(self.before[id_])
        ]

    @property
    def unproven(self) -> list[CaseResult]:
        """Those with no result, except cases that can never run and tests that the patch keeps from running."""
        undecided = (step for step in self.after.values() if step.outcome in (Outcome.BLOCKED, Outcome.GAP))
        unexplained = (step for step in undecided if not _is_worse(self.before.get(step.id), step))
        return [
            step for step in unexplained if (step.result or step.outcome is Outcome.BLOCKED) and not step.blocked_by
        ]

    @property
    def flaw(self) -> str | None:
        if broken := [id_ for id_, step in self.after.items() if _is_worse(self.before.get(id_), step)]:
            return f"it breaks {some(broken)}"
        if self.unproven:
            return f"it is unproven: {self.unproven[0].id}: {self.unproven[0].reason}"
        return None if self.mended else "it mends nothing"

    @property
    def effects(self) -> list[Effect]:
        """What changed or still fails comes first."""
        effects = [
            Effect(id=id_, before=_state(self.before.get(id_)), after=_state(step)) for id_, step in self.after.items()
        ]
        return sorted(effects, key=lambda each: (each.before == each.after == "passed", each.id))


async def prove(plan: Plan, services: Services, patched: Snapshot, folder: RunFolder) -> Proof:
    change = replace(plan.change, head=patched)
    findings = Findings()
    by_kind = {
        kind: for_each_agent(kind.select_for_patch(list(ran), plan.change, change, findings), change.scope.agents)
        for kind, ran in plan.by_kind.items()
    }
    again = Plan(change, by_kind, findings)
    unaided = replace(services.settings, baseline=False, max_retries=0)
    await execute(again, replace(services, folder=folder, progress=_Unseen(), settings=unaided))
    before = {step.id: step for step in services.folder.steps}
    return Proof(before, {step.id: step for step in folder.steps}, again.cases)


def _is_worse(before: CaseResult | None, after: CaseResult) -> bool:
    counts = [step.result.tests for step in (before, after) if step and isinstance(step.result, BackstopResult)]
    was, now = counts if counts[1:] else (None, None)
    if was and after.outcome is not Outcome.BLOCKED and (not now or _counts_worse(was, now)):
        return True
    return bool(failures_of(after) - (failures_of(before) if before else set()))


def _counts_worse(was: TestCounts, now: TestCounts) -> bool:
    """With none passing before, the count may be that of files which could not be imported."""
    return was.passed > 0 and (now.passed + now.failed < was.passed + was.failed or now.failed > was.failed)


def _state(step: CaseResult | None) -> str:
    if step is None:
        return "not run"
    return "healed" if step.healed else _STATES.get(step.outcome, "unproven")


class _Unseen:
    """A proof's steps would read as the commit's own."""

    def started(self, id_: str) -> None: ...

    def attempted(self, id_: str, attempt: Attempt, arm: Arm, trial: int | None) -> None: ...

    def finished(self, step: CaseResult) -> None: ...

    def patched(self, patch: Patch) -> None: ...
