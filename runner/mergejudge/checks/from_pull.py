"""Checks that a model derives from a pull request's description. They can gate the change, or only advise."""

import asyncio
from dataclasses import dataclass, field

from mergejudge.cases.change import Change
from mergejudge.cases.services import Services
from mergejudge.checks.case import CheckCase
from mergejudge.checks.judged import judge_check
from mergejudge.core.assertions import Assertion
from mergejudge.core.errors import Blocked, NoResult
from mergejudge.core.values import Outcome
from mergejudge.judge.author import goal_id
from mergejudge.results.case_result import CaseResult
from mergejudge.results.goal import Derived, DerivedCheck, Goal
from mergejudge.results.manifest import digest
from mergejudge.trials.scheduler import Turn

_ID = "check/from-pr"
_PLACEHOLDER = CheckCase(id=_ID, digest=f"sha256:{'0' * 64}")  # carries the result where no check could be derived


@dataclass
class DerivedRun:
    derived: Derived | None
    cases: list[CheckCase] = field(default_factory=list)
    results: list[CaseResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def give_up(self, outcome: Outcome, reason: str) -> None:
        self.cases = [_PLACEHOLDER]
        self.results = [_PLACEHOLDER.result(outcome, reason)]


async def check_goal(goal: Goal, change: Change, services: Services, *, is_whole_gate: bool) -> DerivedRun:
    """With `is_whole_gate`, nothing else runs, so the change must not pass without a check."""
    run = DerivedRun(goal.earlier)
    if goal.skipped:
        run.notes.append(f"No checks were derived from the description: {goal.skipped}.")
    try:
        run.derived = await _derive(goal, services)
        run.cases = [_case(check) for check in run.derived.checks] if run.derived else []
        run.results = await asyncio.gather(*(judge_check(case, change, services, Turn()) for case in run.cases))
    except NoResult as error:
        run.give_up(error.outcome, f"no checks could be derived: {error}")
    if not run.cases and is_whole_gate:
        run.give_up(Outcome.GAP, "no check could be derived from the description, and there are no evals or tests")
    elif not run.cases and not goal.skipped:
        run.notes.append("No checks were derived: the description states nothing that can be checked in the code.")
    return run


async def _derive(goal: Goal, services: Services) -> Derived | None:
    """Reuses the checks of an earlier run until the description changes. Raises NoResult."""
    if goal.error:
        raise Blocked(goal.error)
    if goal.skipped or (goal.earlier and goal.earlier.goal == goal_id(goal.text)):
        return goal.earlier
    derived = await services.cache.derive_checks(services.mask(goal.text), services.judge.models[0])
    return derived.model_copy(update={"goal": goal_id(goal.text)})


def _case(check: DerivedCheck) -> CheckCase:
    return CheckCase(
        id=f"{_ID}/{check.id}",
        prompt=check.instructions,
        assertions=[Assertion(text=check.description)],
        digest=f"sha256:{digest(check.model_dump_json().encode())}",
    )
