"""A whole run: the cases, and the backstop beside them."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

from mergejudge.domain import Step
from mergejudge.loop.backstop import adopt_job, run_backstop
from mergejudge.loop.plan import Plan
from mergejudge.loop.task import TaskRunner
from mergejudge.sandbox.base import Sandboxes


async def run_steps(plan: Plan, tasks: TaskRunner, sandboxes: Sandboxes, cases_at_once: int) -> None:
    waiting = iter(plan.cases)

    def keep(step: Step) -> None:
        tasks.folder.append(step)
        tasks.progress.finished(step)

    async def record(id_: str, run: Callable[[], Awaitable[Step]]) -> None:
        started = time.monotonic()
        tasks.progress.started(id_)
        step = await run()
        keep(step.model_copy(update={"duration_ms": round((time.monotonic() - started) * 1000)}))

    async def take_cases() -> None:
        for case in waiting:
            await record(case.id, partial(tasks.run, case))

    if plan.team_job:
        keep(adopt_job(plan.team_job, plan.tree))
    async with asyncio.TaskGroup() as group:
        for backstop in plan.backstops:
            run = partial(run_backstop, backstop, plan.tree, sandboxes, tasks.folder)
            group.create_task(record(f"backstop/{backstop.name}", run))
        for _ in range(cases_at_once):
            group.create_task(take_cases())
