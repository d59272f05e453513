"""What the runs of a task and of a trigger query have in common."""

from mergejudge.agents.base import Agent
from mergejudge.cases.base_branch import Base
from mergejudge.cases.change import Change
from mergejudge.cases.services import Services
from mergejudge.core.config import GateConfig
from mergejudge.core.errors import NoResult
from mergejudge.evals.base_case import base_case_of
from mergejudge.evals.case import EvalCase
from mergejudge.evals.requirements import check_requirements
from mergejudge.evals.task_files import TaskFiles
from mergejudge.results.task_layout import Arm


class CaseRun:
    def __init__(self, case: EvalCase, change: Change, services: Services) -> None:
        self.case = case
        self.change = change
        self.services = services
        self.files = TaskFiles(services.folder, case, self.agent(Arm.SKILL).name, change.gate.trials)

    @property
    def gate(self) -> GateConfig:
        """Even in strict mode, a case that the change leaves alone fails only if it got worse."""
        gate = self.change.gate
        return gate.model_copy(update={"mode": "regression"}) if self.case.is_unchanged else gate

    def agent(self, arm: Arm) -> Agent:
        agents = self.services.base_agents if arm is Arm.BASE else self.services.agents
        return agents[self.case.agent]

    def on_base(self) -> tuple[EvalCase, Base] | None:
        """None where the base has no such case, or could not run it. Raises NoResult."""
        base = self.change.base
        found = base and base_case_of(self.case, self.change.head, base)
        if not (base and found):
            return None
        try:
            check_requirements(self.agent(Arm.BASE), found, base.config)
        except NoResult:
            return None
        return found, base
