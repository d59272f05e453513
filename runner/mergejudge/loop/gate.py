"""A whole run: the cases, the backstop beside them, and the evidence that they leave."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from mergejudge.domain import Healed, Outcome, Problem, Step, TaskResult
from mergejudge.evidence.benchmark import lifts
from mergejudge.evidence.folder import Run
from mergejudge.evidence.manifest import Gap, Manifest, Setting, Spend, now, overall
from mergejudge.evidence.task_files import skill_folder
from mergejudge.loop.backstop import adopt_job, run_backstop
from mergejudge.loop.plan import Plan
from mergejudge.loop.task import TaskRunner
from mergejudge.sandbox.base import Sandboxes


class Gate:
    def __init__(self, plan: Plan, tasks: TaskRunner, sandboxes: Sandboxes, cases_at_once: int) -> None:
        self._plan, self._tasks, self._sandboxes = plan, tasks, sandboxes
        self._cases_at_once = cases_at_once
        self._folder = tasks.folder
        self._started = time.monotonic()

    async def run(self) -> None:
        plan, waiting = self._plan, iter(self._plan.cases)

        async def take_cases() -> None:
            for case in waiting:
                await self._record(case.id, partial(self._tasks.run, case))

        if plan.team_job:
            self._keep(adopt_job(plan.team_job, plan.tree.root))
        async with asyncio.TaskGroup() as group:
            for backstop in plan.backstops:
                run = partial(run_backstop, backstop, plan.tree, self._sandboxes, self._folder)
                group.create_task(self._record(f"backstop/{backstop.name}", run))
            for _ in range(self._cases_at_once):
                group.create_task(take_cases())

    def seal(self, setting: Setting, spend: Sequence[Spend], cut_short: Problem | None = None) -> Run:
        """Write the manifest and the verdict, for a run that was cut short too."""
        plan, steps = self._plan, self._folder.steps
        for lift in lifts(steps):
            benchmark = lift.as_benchmark(setting.agent or "agent", now())
            self._folder.write(f"{skill_folder(lift.skill)}/benchmark.json", benchmark)
        gaps = plan.gaps + [
            Gap(code="HEALED", step=step.id, reason="passed only after a critique")
            for step in steps
            if isinstance(step.result, TaskResult) and step.result.healed and self._tasks.healed is Healed.YELLOW
        ]
        manifest = Manifest(
            task_id=uuid.uuid4().hex,
            recorded_at=now(),
            outcome=overall(steps, gaps),
            commit=plan.tree.commit(),
            planned=plan.ids,
            step_count=len(steps),
            passed=sum(step.outcome is Outcome.PASS for step in steps),
            failed=sum(step.outcome is Outcome.FAIL for step in steps),
            gaps=gaps,
            problems=[cut_short, *plan.problems] if cut_short else plan.problems,
            waived=plan.waived,
            log_sha256=self._folder.log_digest(),
            setting=setting,
            spend=list(spend),
            duration_ms=_ms_since(self._started),
        )
        return self._folder.seal(manifest)

    async def _record(self, id_: str, run: Callable[[], Awaitable[Step]]) -> None:
        started = time.monotonic()
        self._tasks.progress.started(id_)
        self._keep((await run()).model_copy(update={"duration_ms": _ms_since(started)}))

    def _keep(self, step: Step) -> None:
        self._folder.append(step)
        self._tasks.progress.finished(step)


def _ms_since(start: float) -> int:
    return round((time.monotonic() - start) * 1000)
