"""One task: its trials, the retries of one that failed, the control, and the step that they amount to."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from mergejudge.agents.base import Agent, AgentTask
from mergejudge.cases.case import Case
from mergejudge.cases.snapshot import Repository
from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.errors import Blocked, NoResult, Unexplained
from mergejudge.core.text import count, shorten, some
from mergejudge.core.values import Healed, Label, Outcome
from mergejudge.evals.agent_task import as_control, draws_of, job_for
from mergejudge.evals.requirements import check_fitness
from mergejudge.evals.task_files import TaskFiles
from mergejudge.judge.grading import grade
from mergejudge.judge.panel import Grading, JudgePanel
from mergejudge.results.case_result import CaseResult, Stop, TaskResult
from mergejudge.results.folder import RunFolder
from mergejudge.results.grades import Attempt
from mergejudge.results.repair import Patch
from mergejudge.results.task_layout import Arm
from mergejudge.run.plan import Plan
from mergejudge.skills.skill import Skill
from mergejudge.trials import retry
from mergejudge.trials.cache import ResultCache
from mergejudge.trials.running import BaseBranchRun, TrialsOutcome, run_trials
from mergejudge.trials.scheduler import Stage, Turn

EXCERPT_CHARS = 600
CRASH_ROUNDS = 2  # of the base and then the head, so that a service that comes and goes blames nobody
CONTROLS_ONLY = "only the control was asked for"


class Progress(Protocol):
    def started(self, id_: str) -> None: ...

    def attempted(self, id_: str, attempt: Attempt, arm: Arm, trial: int | None) -> None: ...

    def finished(self, step: CaseResult) -> None: ...

    def patched(self, patch: Patch) -> None: ...


@dataclass(frozen=True)
class TaskRunner:
    agents: Mapping[str, Agent]  # by player
    base_agents: Mapping[str, Agent]
    judge: JudgePanel
    memory: ResultCache
    folder: RunFolder
    progress: Progress
    baseline: bool
    budget: int
    healed: Healed
    lacking: list[str]  # variables that the agents should have been passed
    control_skill: Skill | None = None
    controls_only: bool = False

    async def run(self, case: Case, plan: Plan, turn: Turn) -> CaseResult:
        assert plan.repository
        files = TaskFiles(self.folder, case, self.agents[case.player].name, plan.gate.trials)
        files.save_case(case)
        head = _Side(self, case, plan.repository, files, Arm.SKILL)
        async with asyncio.TaskGroup() as group:
            # The control runs beside the skill, unless a budget makes it wait for all else.
            early = None if turn.is_staged else group.create_task(self._controls(head, plan, turn))
            gate = plan.gate.model_copy(update={"mode": "strict"}) if self.lacking else plan.gate_for(case)
            settled = await run_trials(
                _unasked if self.controls_only else head.draw, partial(self._base_run, head, plan), gate, turn
            )
            crash = await self._crash_of_the_change(head, settled, plan)
            attempts, stop = await self._retries(head, settled, turn)
            controls = await (early or self._controls(head, plan, turn))
        task = TaskResult(
            skill=case.group,
            player=case.player,
            folder=files.base,
            attempts=attempts,
            best=retry.best(attempts),
            stop=stop,
            control=next(iter(controls), None),
            more_controls=controls[1:],
            trials=settled.record,
        )
        if settled.outcome is Outcome.FAIL:
            files.save_retries(task, settled.shown + 1)
        outcome = (Outcome.FAIL, crash) if crash else self._outcome(task, settled)
        return step_of(case, *outcome).model_copy(update={"result": task})

    def agent_for(self, case: Case, arm: Arm) -> Agent:
        return (self.base_agents if arm is Arm.BASE else self.agents)[case.player]

    def base_case(self, case: Case, plan: Plan) -> Case | None:
        """None where the base has no such case, or could not run it. Raises NoResult."""
        if not (plan.base and plan.repository) or (base_case := plan.base.base_case(case, plan.repository)) is None:
            return None
        try:
            check_fitness(self.agent_for(base_case, Arm.BASE), base_case, plan.base.repository.config)
        except NoResult:
            return None
        return base_case

    def _base_run(self, head: "_Side", plan: Plan) -> BaseBranchRun | None:
        if plan.base is None or (base_case := self.base_case(head.case, plan)) is None:
            return None
        base = _Side(self, base_case, plan.base.repository, head.files, Arm.BASE)
        return BaseBranchRun(base.draw, {self.folder.mask(each.text) for each in base_case.assertions})

    async def _crash_of_the_change(self, head: "_Side", settled: TrialsOutcome, plan: Plan) -> str | None:
        """The error of an agent that keeps crashing here while it runs on the base."""
        trials = settled.trials.head
        if settled.outcome is not Outcome.BLOCKED or self.lacking or not all(each.crashed for each in trials):
            return None
        try:
            base = self._base_run(head, plan) if head.case.group in plan.affected else None
        except NoResult:
            return None
        for number in range(1, CRASH_ROUNDS + 1):
            if not (base and (await base.draw(number)).grades and (await head.draw(len(trials) + number)).crashed):
                return None
        return f"the agent runs on the base, and not with this change: {settled.attempt.error}"

    async def _retries(self, head: "_Side", settled: TrialsOutcome, turn: Turn) -> tuple[list[Attempt], Stop]:
        """They come after the trials, and are none of them."""
        attempts, work = [settled.attempt], head.failed_work.get(settled.shown + 1)
        head.failed_work.clear()
        if settled.outcome is not Outcome.FAIL:
            return attempts, Stop.PASSED if settled.outcome.opens_the_gate else Stop.UNGRADED
        while not (stop := retry.stop_reason(attempts, self.budget)):
            await turn.reach(Stage.FIXES)
            job = replace(head.job, previous=work, critique=retry.critique(attempts[-1]))
            attempt, work = await head.attempt(job, settled.shown + 1, len(attempts) + 1)
            attempts.append(attempt)
        return attempts, stop

    async def _controls(self, head: "_Side", plan: Plan, turn: Turn) -> list[Attempt]:
        if not (self.baseline and head.job.installed):
            return []
        await turn.reach(Stage.CONTROLS)
        control = _Side(self, head.case, head.repository, head.files, Arm.CONTROL)
        async with asyncio.TaskGroup() as group:
            drawn = [group.create_task(control.draw(trial)) for trial in range(1, plan.gate.trials + 1)]
        return [each.result() for each in drawn]

    def _outcome(self, task: TaskResult, settled: TrialsOutcome) -> tuple[Outcome, str]:
        best = task.attempts[task.best]
        if task.healed:
            is_excused = self.healed is Healed.GREEN and settled.trials.label is not Label.REGRESSION
            outcome = Outcome.PASS if is_excused or self.healed is Healed.YELLOW else Outcome.FAIL
            before = f"{settled.reason('')}; it " if settled.record else ""
            return outcome, f"{before}passed only after a critique, on attempt {best.number}"
        if settled.outcome is Outcome.FAIL and self.lacking:
            return Outcome.BLOCKED, f"it failed, but the agent lacked {some(self.lacking)}"
        tries = f" at best, in {count(len(task.attempts), 'attempt')}" if task.attempts[1:] else ""
        cut_short = (
            f"; its retry had no result ({error})" if task.attempts[1:] and (error := task.attempts[-1].error) else ""
        )
        return settled.outcome, settled.reason(f"{best.score}{tries}") + cut_short


def step_of(case: Case, outcome: Outcome, reason: str) -> CaseResult:
    intent = shorten(case.prompt, EXCERPT_CHARS)
    return CaseResult(
        id=case.id, outcome=outcome, reason=reason, surface=case.kind, intent=intent, file=case.file, line=case.line
    )


async def _unasked(_: int) -> Attempt:
    return Attempt(error=CONTROLS_ONLY)


class _Side:
    """One arm of a case."""

    def __init__(self, runner: TaskRunner, case: Case, repository: Repository, files: TaskFiles, arm: Arm) -> None:
        self.case, self.repository, self.files = case, repository, files
        self.failed_work: dict[int, AgentOutput] = {}  # by trial, for a retry
        self._runner, self._arm = runner, arm
        job, is_control = job_for(case, repository, runner.folder.mask), arm is Arm.CONTROL
        self.job = as_control(job, runner.control_skill) if is_control else job
        self._draws = draws_of(case, repository, is_control=is_control)

    async def draw(self, trial: int) -> Attempt:
        attempt, work = await self.attempt(self.job, trial, 1)
        if attempt.failures and self._arm is Arm.SKILL and trial <= self.files.trials:
            self.failed_work[trial] = work
        return attempt

    async def attempt(self, job: AgentTask, trial: int, number: int) -> tuple[Attempt, AgentOutput]:
        runner, case, sample, started = self._runner, self.case, [self._draws, trial, number], time.monotonic()
        try:
            # Do not pay for work that nobody can grade.
            obstacle = None if any(assertion.matcher for assertion in case.assertions) else runner.judge.outage
            work = await runner.memory.work(runner.agent_for(case, self._arm), job, sample, obstacle)
        except NoResult as error:
            work = AgentOutput(reply=error.output, duration_ms=round((time.monotonic() - started) * 1000))
            grading = Grading([], error)
        else:
            grading = await grade(case, work, partial(runner.memory.decide, runner.judge, sample), job.mask, job.inputs)
        work = job.mask(work)
        attempt = Attempt(
            number=number,
            grades=grading.grades,
            critique=job.critique,
            error=str(grading.error) if grading.error else None,
            blocked=isinstance(grading.error, Blocked),
            crashed=isinstance(grading.error, Unexplained),
            hit_turn_limit=work.hit_turn_limit,
            excerpt=shorten(work.said.strip(), EXCERPT_CHARS),
            folder=self.files.place_of(self._arm, trial, number),
            tokens=work.tokens,
            duration_ms=work.duration_ms,
        )
        self.files.save_attempt(attempt, work, grading.replies)
        runner.progress.attempted(self.files.case_id, attempt, self._arm, self.files.shown_number(self._arm, trial))
        return attempt, work
