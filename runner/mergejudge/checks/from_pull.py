"""Checks derived from a pull request's description. They gate, or only advise."""

import asyncio

from mergejudge.cases.case import Case, Check
from mergejudge.checks.judged import DERIVED, derived_case, step_for
from mergejudge.core.errors import Blocked, NoResult
from mergejudge.core.values import FromPull, Outcome
from mergejudge.judge.author import goal_id
from mergejudge.results.goal import Goal
from mergejudge.run.execute import Gate
from mergejudge.run.finalize import RunMetadata
from mergejudge.run.plan import Plan
from mergejudge.trials.scheduler import Turn

_STAND_IN = Case(id=DERIVED, kind="check", check=Check(digest=f"sha256:{'0' * 64}"))  # where there are none


async def check_goal(goal: Goal, mode: FromPull, gate: Gate, plan: Plan, metadata: RunMetadata) -> None:
    if goal.skipped:
        metadata.notes.append(f"No checks were derived from the description: {goal.skipped}.")
    try:
        if goal.fault:
            raise Blocked(goal.fault)
        if not goal.skipped and (not goal.earlier or goal.earlier.goal != goal_id(goal.text)):
            metadata.derived = await gate.tasks.memory.derive(gate.tasks.folder.mask(goal.text), gate.panel.models[0])
            metadata.derived = metadata.derived.model_copy(update={"goal": goal_id(goal.text)})
        cases = [derived_case(check) for check in metadata.derived.checks] if metadata.derived else []
        steps = await asyncio.gather(*(gate.run_case(case, plan, Turn()) for case in cases))
    except NoResult as error:
        cases = [_STAND_IN]
        steps = [step_for(cases[0], error.outcome, f"no checks could be derived: {error}")]
    if not cases and mode is FromPull.GATE and not plan.whole_ids:
        cases = [_STAND_IN]
        steps = [step_for(_STAND_IN, Outcome.GAP, "the description gave no check, and there are no evals or tests")]
    elif not cases and not goal.skipped:
        metadata.notes.append("The description promises nothing that reading the code could check.")
    if mode is FromPull.ADVISE:
        metadata.advice = steps
        return
    plan.cases += cases
    plan.own_checks |= {case.id for case in cases}
    for step in steps:
        gate.keep(step)
