"""Checks derived from a pull request's description. They gate, or only advise."""

import asyncio

from mergejudge.domain import Blocked, Case, Check, FromPull, NoResult, Outcome
from mergejudge.evidence.goal import Goal
from mergejudge.judge.author import goal_id
from mergejudge.loop.check import DERIVED, derived_case, step_for
from mergejudge.loop.gate import Gate
from mergejudge.loop.plan import Plan
from mergejudge.loop.sealing import Extras
from mergejudge.loop.turns import Turn

_STAND_IN = Case(id=DERIVED, kind="check", check=Check(digest=f"sha256:{'0' * 64}"))  # where there are none


async def check_goal(goal: Goal, mode: FromPull, gate: Gate, plan: Plan, extras: Extras) -> None:
    if goal.skipped:
        extras.notes.append(f"No checks were derived from the description: {goal.skipped}.")
    try:
        if goal.fault:
            raise Blocked(goal.fault)
        if not goal.skipped and (not goal.earlier or goal.earlier.goal != goal_id(goal.text)):
            extras.derived = await gate.tasks.memory.derive(gate.tasks.folder.mask(goal.text), gate.jury.models[0])
            extras.derived = extras.derived.model_copy(update={"goal": goal_id(goal.text)})
        cases = [derived_case(check) for check in extras.derived.checks] if extras.derived else []
        steps = await asyncio.gather(*(gate.run_case(case, plan, Turn()) for case in cases))
    except NoResult as trouble:
        cases = [_STAND_IN]
        steps = [step_for(cases[0], trouble.outcome, f"no checks could be derived: {trouble}")]
    if not cases and mode is FromPull.GATE and not plan.whole_ids:
        cases = [_STAND_IN]
        steps = [step_for(_STAND_IN, Outcome.GAP, "the description gave no check, and there are no evals or tests")]
    elif not cases and not goal.skipped:
        extras.notes.append("The description promises nothing that reading the code could check.")
    if mode is FromPull.ADVISE:
        extras.advice = steps
        return
    plan.cases += cases
    plan.own_checks |= {case.id for case in cases}
    for step in steps:
        gate.keep(step)
