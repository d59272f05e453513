"""One trigger query: the agent is offered the skills, and two of three runs decide whether it loads this one."""

from dataclasses import replace

from mergejudge.cases.case import Case
from mergejudge.cases.snapshot import Repository
from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.errors import Blocked, NoResult
from mergejudge.evals.agent_task import draws_of, job_for
from mergejudge.evals.task import TaskRunner, step_of
from mergejudge.evals.task_files import TaskFiles
from mergejudge.judge.matchers import compute
from mergejudge.results.case_result import CaseResult, TriggerResult
from mergejudge.results.grades import Attempt, Grade, Mark
from mergejudge.results.task_layout import Arm
from mergejudge.run.plan import Plan
from mergejudge.trials.running import BaseBranchRun, RunTrial, run_trials
from mergejudge.trials.scheduler import Turn

RUNS, DECIDING = 3, 2


async def run_trigger(runner: TaskRunner, case: Case, plan: Plan, turn: Turn) -> CaseResult:
    assert plan.repository
    head, [assertion] = plan.repository, case.assertions
    files = TaskFiles(runner.folder, case, runner.agents[case.player].name, plan.gate.trials)

    def base_run() -> BaseBranchRun | None:
        if plan.base is None or (base_case := runner.base_case(case, plan)) is None:
            return None
        draw = _drawing(runner, base_case, plan.base.repository, files, Arm.BASE)
        return BaseBranchRun(draw, {base_case.assertions[0].text})

    settled = await run_trials(_drawing(runner, case, head, files, Arm.SKILL), base_run, plan.gate_for(case), turn)
    expected, first = not (assertion.matcher and assertion.matcher.negated), settled.trials.head[0]
    result = TriggerResult(
        skill=case.group,
        player=case.player,
        expected=expected,
        folder=files.place_of(Arm.SKILL, settled.shown + 1, 1),
        fired=first.all_passed == expected if first.graded else None,
        grade=settled.attempt.grades[0],
        trials=settled.record,
    )
    files.save_activation(result)
    return step_of(case, settled.outcome, settled.reason(result.grade.evidence)).model_copy(update={"result": result})


def _drawing(runner: TaskRunner, case: Case, repository: Repository, files: TaskFiles, arm: Arm) -> RunTrial:
    [assertion], agent = case.assertions, runner.agent_for(case, arm)
    matcher = assertion.matcher
    assert matcher
    job = job_for(case, repository, runner.folder.mask)
    job = replace(job, watched=frozenset(matcher.operands if matcher.negated else matcher.operands[-1:]))

    async def draw(trial: int) -> Attempt:
        marks, error, tokens = list[Mark](), None, 0
        while (
            len(marks) < RUNS and max(map(marks.count, marks), default=0) < DECIDING and not isinstance(error, Blocked)
        ):
            try:
                work = await runner.memory.work(agent, job, [draws_of(case, repository), trial, len(marks)])
                marks.append(compute(matcher, work, ())[0])
            except NoResult as raised:
                work, error = AgentOutput(reply=raised.output), raised
                marks.append("unknown")
            files.save_trigger_run(work, arm, trial, len(marks))
            tokens += work.tokens
        outcome = next((mark for mark in marks if marks.count(mark) >= DECIDING), "unknown")
        loads = marks.count("fail" if matcher.negated else "pass")
        evidence = f"it should{' not' * matcher.negated} load the skill, and did in {loads} of {len(marks)} runs"
        doubt = str(error) if outcome == "unknown" else None
        grade = Grade(text=assertion.text, outcome=outcome, evidence=doubt or evidence, computed=True, votes=marks)
        return Attempt(grades=[grade], error=doubt, blocked=bool(doubt) and isinstance(error, Blocked), tokens=tokens)

    return draw
