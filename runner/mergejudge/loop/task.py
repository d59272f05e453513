"""One task: the control beside the attempts with the skill, and the step that they amount to."""

import asyncio
import time
from dataclasses import dataclass, replace
from typing import Protocol

from mergejudge.agents.base import Agent, Job
from mergejudge.config import Config
from mergejudge.domain import Attempt, Blocked, Case, Healed, NoResult, Outcome, Step, Stop, TaskResult, Work
from mergejudge.evidence.folder import RunFolder
from mergejudge.evidence.repair import Patch
from mergejudge.evidence.task_files import TaskFiles
from mergejudge.judge.grading import grade
from mergejudge.judge.jury import Grading, Jury
from mergejudge.loop import retry
from mergejudge.text import count, shorten, some

EXCERPT_CHARS = 600


class Progress(Protocol):
    def started(self, id_: str) -> None: ...

    def attempted(self, id_: str, attempt: Attempt, *, control: bool) -> None: ...

    def finished(self, step: Step) -> None: ...

    def patched(self, patch: Patch) -> None: ...


@dataclass(frozen=True)
class TaskRunner:
    agent: Agent
    judge: Jury
    config: Config
    folder: RunFolder
    progress: Progress
    baseline: bool
    budget: int
    healed: Healed
    lacking: list[str]  # variables that the agents should have been passed

    async def run(self, case: Case) -> Step:
        step = Step(id=case.id, outcome=Outcome.GAP, reason="", kind=case.kind, file=case.file, line=case.line)
        if case.gap or case.skill is None:
            return step.model_copy(update={"reason": case.gap or "the case has no skill"})
        if not self.agent.writes_files and any(assertion.matcher for assertion in case.assertions):
            return step.model_copy(update={"reason": "the case checks files, and the chat agent writes none"})

        files = TaskFiles(self.folder, case.skill.name, case.id)
        job = Job(case.prompt, case.inputs, case.skill, self.config.sandbox_for(case.skill.name), self.folder.mask)
        async with asyncio.TaskGroup() as group:
            with_skill = group.create_task(self._with_retries(case, job, files))
            control = group.create_task(self._control(case, job, files))
        attempts, stop = with_skill.result()
        task = TaskResult(
            skill=case.skill.name, attempts=attempts, best=retry.best(attempts), stop=stop, control=control.result()
        )
        files.save_retries(task)
        outcome, reason = self._outcome(task)
        found = {"outcome": outcome, "reason": reason, "result": task, "intent": shorten(case.prompt, EXCERPT_CHARS)}
        return step.model_copy(update=found)

    async def _with_retries(self, case: Case, job: Job, files: TaskFiles) -> tuple[list[Attempt], Stop]:
        attempts: list[Attempt] = []
        while True:
            attempt, work = await self._attempt(case, job, files, number=len(attempts) + 1)
            attempts.append(attempt)
            if stop := retry.stop_reason(attempts, self.budget):
                return attempts, stop
            job = replace(job, previous=work, critique=retry.critique(attempt))

    async def _control(self, case: Case, job: Job, files: TaskFiles) -> Attempt | None:
        if not self.baseline:
            return None
        without_skill = replace(job, skill=None, inputs=[found for found in job.inputs if not found.from_skill])
        attempt, _ = await self._attempt(case, without_skill, files, number=1)
        return attempt

    async def _attempt(self, case: Case, job: Job, files: TaskFiles, number: int) -> tuple[Attempt, Work]:
        started = time.monotonic()
        try:
            if self.judge.outage and not any(assertion.matcher for assertion in case.assertions):
                raise Blocked(self.judge.outage)  # do not pay for work that nobody can grade
            work = await self.agent.attempt(job)
        except NoResult as trouble:
            work, grading, seconds = Work(reply=trouble.output), Grading([], trouble), time.monotonic() - started
        else:
            seconds = time.monotonic() - started
            grading = await grade(case, work, self.judge, job.mask)
        work = job.mask(work)
        attempt = Attempt(
            number=number,
            grades=grading.grades,
            critique=job.critique,
            error=str(grading.trouble) if grading.trouble else None,
            blocked=isinstance(grading.trouble, Blocked),
            hit_turn_limit=work.hit_turn_limit,
            excerpt=shorten(work.reply.strip(), EXCERPT_CHARS),
            tokens=work.tokens,
            duration_ms=round(seconds * 1000),
        )
        files.save_attempt(attempt, work, grading.replies, control=job.skill is None)
        self.progress.attempted(case.id, attempt, control=job.skill is None)
        return attempt, work

    def _outcome(self, task: TaskResult) -> tuple[Outcome, str]:
        best = task.attempts[task.best]
        if task.healed:
            outcome = Outcome.FAIL if self.healed is Healed.RED else Outcome.PASS
            return outcome, f"passed only after a critique, on attempt {best.number}"
        if best.all_passed:
            return Outcome.PASS, best.score
        if best.failures and self.lacking:
            return Outcome.BLOCKED, f"it failed, but the agent lacked {some(self.lacking)}"
        if best.failures:
            tries = f" at best, in {count(len(task.attempts), 'attempt')}" if task.attempts[1:] else ""
            return Outcome.FAIL, f"{best.score}{tries}"
        unknown = next((each.evidence for each in best.grades if each.outcome == "unknown"), "")
        return Outcome.BLOCKED if best.blocked else Outcome.GAP, best.error or unknown
