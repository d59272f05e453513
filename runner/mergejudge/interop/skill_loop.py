"""Plans a run for mergejudge loop: the evals of one skill, with skill-eval's controls and folder layout."""

import posixpath
from dataclasses import dataclass, replace
from pathlib import Path

from mergejudge.agents.base import AgentTask
from mergejudge.cases.change import Change
from mergejudge.cases.discovery import Discovery
from mergejudge.cases.findings import Findings
from mergejudge.cases.scope import Scope
from mergejudge.cases.services import Services
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.errors import Problem
from mergejudge.core.values import Outcome
from mergejudge.evals.case import EvalCase
from mergejudge.evals.discovery import find_evals
from mergejudge.evals.kind import Evals
from mergejudge.evals.loading import unloadable_skills
from mergejudge.evals.task import TaskRun
from mergejudge.evals.whole_skill import WholeSkill
from mergejudge.repo.tree import Tree
from mergejudge.results.case_result import CaseResult, TaskResult
from mergejudge.results.folder import Run, RunFolder
from mergejudge.results.grades import Attempt
from mergejudge.run.choosing import choose_cases, discover_all
from mergejudge.run.plan import Plan
from mergejudge.run.registry import case_inputs
from mergejudge.run.unread import LFS, block_lfs_pointers
from mergejudge.skills.skill import Skill
from mergejudge.trials.scheduler import Turn

_CONTROLS_ONLY = "only the control was asked for"


class OneSkillScope(Scope):
    @property
    def filters(self) -> list[str]:
        return [*super().filters, "one skill"]


class IterationFolder(RunFolder):
    """An iteration holds only one skill, so its results need no subfolder."""

    def place_of(self, skill: str) -> str:
        return "."


@dataclass(frozen=True)
class LoopSettings:
    folder: str  # of the skill
    control_skill: Skill | None  # another version of the skill, which the control runs with
    controls_only: bool


def plan_loop(settings: LoopSettings, tree: Tree, scope: Scope, scratch: Path) -> Plan:
    findings = Findings()
    head = Snapshot.read(tree, scope)
    found = discover_all(head, [_OneSkill(settings)], findings)
    plan = choose_cases(Change(head, case_inputs), found, findings)
    block_lfs_pointers(tree, findings)
    if not (plan.cases or findings.problems or LFS in plan.ids):
        cause = "Nothing to evaluate: the skill has no cases"
        findings.problems.append(Problem(cause=cause, fix="Run mergejudge init here"))
    if settings.control_skill:
        findings.notes.append("The control runs with an earlier version of the skill.")
    return plan


def has_all_controls(run: Run) -> bool:
    tasks = [step.result for step in run.steps if step.kind == "task"]
    are_graded = all(isinstance(task, TaskResult) and task.control and task.control.graded for task in tasks)
    return bool(tasks and are_graded and run.manifest and not run.manifest.problems)


class _OneSkill(Evals):
    def __init__(self, settings: LoopSettings) -> None:
        self._settings = settings

    def discover(self, snapshot: Snapshot) -> Discovery[EvalCase]:
        folder = self._settings.folder
        found = find_evals(snapshot)
        cases = [case for case in found.cases if case.group_path == folder]
        problems = [each for each in found.problems if each.file is None or found.group_paths.get(each.file) == folder]
        return replace(found, cases=cases, problems=problems)

    def select(self, cases: list[EvalCase], change: Change, findings: Findings) -> list[EvalCase]:
        broken, _ = unloadable_skills(change.head, None)
        findings.results += [each for each in broken if posixpath.dirname(each.file or "") == self._settings.folder]
        return cases

    async def run_case(
        self, case: EvalCase, change: Change, services: Services, turn: Turn, skill: WholeSkill
    ) -> CaseResult:
        if not case.is_trigger:
            return await _LoopTask(self._settings, case, change, services).result(turn, skill)
        if self._settings.controls_only:
            return case.result(Outcome.GAP, _CONTROLS_ONLY)
        return await super().run_case(case, change, services, turn, skill)


class _LoopTask(TaskRun):
    def __init__(self, loop: LoopSettings, case: EvalCase, change: Change, services: Services) -> None:
        self._loop = loop
        super().__init__(case, change, services)

    async def run_trial(self, trial: int) -> Attempt:
        return Attempt(error=_CONTROLS_ONLY) if self._loop.controls_only else await super().run_trial(trial)

    def control_task(self, task: AgentTask) -> AgentTask:
        control = super().control_task(task)
        other = self._loop.control_skill
        if other is None:
            return control
        return replace(control, skill=other, offered=[other if each == task.skill else each for each in task.offered])
