"""A whole run: the cases, and the backstop beside them."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from mergejudge.domain import Case, NoResult, Step
from mergejudge.judge.jury import Jury
from mergejudge.llm.model import Model
from mergejudge.loop.backstop import adopt_job, run_backstop
from mergejudge.loop.check import judge_check
from mergejudge.loop.fitness import check_fitness
from mergejudge.loop.plan import Plan
from mergejudge.loop.scenario import Scenarios
from mergejudge.loop.scripts import run_scripts
from mergejudge.loop.task import CONTROLS_ONLY, TaskRunner, step_of
from mergejudge.loop.trigger import run_trigger
from mergejudge.loop.turns import Turn, Turns
from mergejudge.sandbox.base import Sandboxes


@dataclass(frozen=True)
class Gate:
    tasks: TaskRunner
    jury: Jury  # for checks and scenarios
    driver: Model
    sandboxes: Sandboxes
    concurrency: int
    has_budget: bool

    async def run(self, plan: Plan) -> None:
        scripted = [case for case in plan.cases if case.is_scripted]
        judged, folder = [case for case in plan.cases if not (case.is_scripted or case.action)], self.tasks.folder
        turns = Turns(len(judged), self.concurrency, is_staged=self.has_budget)

        async def in_turn(case: Case) -> None:
            async with turns.take() as turn:
                await self._record(case.id, partial(self.run_case, case, plan, turn))

        for finding in plan.findings:
            self.keep(finding)
        if plan.team_job:
            self.keep(adopt_job(plan.team_job, plan.tree))
        async with asyncio.TaskGroup() as group:
            for backstop in plan.backstops:
                assert plan.repository
                run = partial(run_backstop, backstop, plan.repository, plan.base, self.sandboxes, folder)
                group.create_task(self._record(f"backstop/{backstop.name}", run))
            if scripted:
                group.create_task(run_scripts(scripted, plan, self.sandboxes, folder.mask, self.keep))
            group.create_task(Scenarios(plan, self.driver, self.jury, self.sandboxes, self.tasks).run(self.keep))
            for case in judged:
                group.create_task(in_turn(case))

    async def run_case(self, case: Case, plan: Plan, turn: Turn) -> Step:
        if case.check:
            return await judge_check(case, plan, self.jury, self.tasks.memory, self.tasks.folder, turn)
        try:
            if case.gap or (self.tasks.controls_only and case.kind == "trigger"):
                raise NoResult(case.gap or CONTROLS_ONLY)
            check_fitness(self.tasks.agents[case.player], case, plan.config)
        except NoResult as trouble:
            return step_of(case, trouble.outcome, str(trouble))
        return await (
            run_trigger(self.tasks, case, plan, turn) if case.kind == "trigger" else self.tasks.run(case, plan, turn)
        )

    def keep(self, step: Step) -> None:
        self.tasks.folder.append(step)
        self.tasks.progress.finished(step)

    async def _record(self, id_: str, run: Callable[[], Awaitable[Step]]) -> None:
        started = time.monotonic()
        self.tasks.progress.started(id_)
        step = await run()
        self.keep(step.model_copy(update={"duration_ms": round((time.monotonic() - started) * 1000)}))
