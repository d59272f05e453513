"""A whole run: the cases, and the backstop beside them."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from mergejudge.backstop.kind import adopt_job, run_backstop
from mergejudge.cases.case import Case
from mergejudge.checks.judged import judge_check
from mergejudge.checks.scripts import run_scripts
from mergejudge.core.errors import NoResult
from mergejudge.evals.requirements import check_fitness
from mergejudge.evals.task import CONTROLS_ONLY, TaskRunner, step_of
from mergejudge.evals.trigger import run_trigger
from mergejudge.judge.panel import JudgePanel
from mergejudge.llm.model import Model
from mergejudge.results.case_result import CaseResult
from mergejudge.run.plan import Plan
from mergejudge.sandbox.provider import Sandboxes
from mergejudge.scenarios.running import Scenarios
from mergejudge.trials.scheduler import Scheduler, Turn


@dataclass(frozen=True)
class Gate:
    tasks: TaskRunner
    panel: JudgePanel  # for checks and scenarios
    driver: Model
    sandboxes: Sandboxes
    concurrency: int
    has_budget: bool

    async def run(self, plan: Plan) -> None:
        scripted = [case for case in plan.cases if case.is_scripted]
        judged, folder = [case for case in plan.cases if not (case.is_scripted or case.action)], self.tasks.folder
        turns = Scheduler(len(judged), self.concurrency, is_staged=self.has_budget)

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
            group.create_task(Scenarios(plan, self.driver, self.panel, self.sandboxes, self.tasks).run(self.keep))
            for case in judged:
                group.create_task(in_turn(case))

    async def run_case(self, case: Case, plan: Plan, turn: Turn) -> CaseResult:
        if case.check:
            return await judge_check(case, plan, self.panel, self.tasks.memory, self.tasks.folder, turn)
        try:
            if case.gap or (self.tasks.controls_only and case.kind == "trigger"):
                raise NoResult(case.gap or CONTROLS_ONLY)
            check_fitness(self.tasks.agents[case.player], case, plan.config)
        except NoResult as error:
            return step_of(case, error.outcome, str(error))
        return await (
            run_trigger(self.tasks, case, plan, turn) if case.kind == "trigger" else self.tasks.run(case, plan, turn)
        )

    def keep(self, step: CaseResult) -> None:
        self.tasks.folder.append(step)
        self.tasks.progress.finished(step)

    async def _record(self, id_: str, run: Callable[[], Awaitable[CaseResult]]) -> None:
        started = time.monotonic()
        self.tasks.progress.started(id_)
        step = await run()
        self.keep(step.model_copy(update={"duration_ms": round((time.monotonic() - started) * 1000)}))
