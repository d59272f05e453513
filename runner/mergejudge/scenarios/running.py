"""A scenario: walk its steps, and confirm on a fresh stack whatever failed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mergejudge.agents.clients import CLIENTS, Client, drivers_image, own_client
from mergejudge.agents.driver import Driver
from mergejudge.backstop.unfetched import excused_step
from mergejudge.cases.case import Case
from mergejudge.cases.snapshot import Repository
from mergejudge.core.errors import Blocked, NoResult, Unexplained
from mergejudge.core.values import Outcome
from mergejudge.evals.task import TaskRunner
from mergejudge.judge.panel import JudgePanel
from mergejudge.llm.model import Model
from mergejudge.results.case_result import CaseResult, StepResult
from mergejudge.results.folder import slug
from mergejudge.run.plan import Plan
from mergejudge.sandbox.base import WORKSPACE
from mergejudge.sandbox.provider import Sandboxes
from mergejudge.sandbox.stack import Broken, Build, Service, StackSpec
from mergejudge.scenarios.reader import with_prerequisites
from mergejudge.scenarios.steps import Walk, blocked_step, scenario_step, tails
from mergejudge.scenarios.surfaces import surface_name

Keep = Callable[[CaseResult], None]


@dataclass(frozen=True)
class Scenarios:
    plan: Plan
    model: Model  # the drivers'
    panel: JudgePanel
    sandboxes: Sandboxes
    runner: TaskRunner

    async def run(self, keep: Keep) -> None:
        """One at a time, since a stack is heavy."""
        steps = [case for case in self.plan.cases if case.action]
        for file in dict.fromkeys(case.file for case in steps):
            await self._run([case for case in steps if case.file == file], keep)

    async def _run(self, cases: list[Case], keep: Keep) -> None:
        failed, again = list[CaseResult](), dict[str, CaseResult]()
        await self._walk(cases, 1, lambda step: failed.append(step) if step.outcome is Outcome.FAIL else keep(step))
        if failed:
            chains = with_prerequisites([step.id for step in failed], cases)
            await self._walk(chains, 2, lambda step: again.update({step.id: step}))
        for step in failed:
            keep(excused_step(_confirmed(step, again), self.plan.tree))

    async def _walk(self, cases: Sequence[Case], number: int, keep: Keep) -> None:
        folder, left, logs = self.runner.folder, list(cases), dict[str, str]()
        place, clients = f"scenarios/{slug(cases[0].group or 'main')}/run-{number}", self._clients(cases)
        file = cases[0].file or ""
        try:
            async with self.sandboxes.open_stack(spec := self._spec(self.plan.repository, file, clients)) as stack:
                try:
                    driver = Driver(
                        self.model, self.plan.config, folder.mask, stack, spec.services, await stack.start()
                    )
                    walk = Walk(cases, clients, driver, self.panel, folder, place, self.runner.progress)
                    async for step in walk.steps():
                        keep(step)
                        del left[0]
                finally:
                    logs = await stack.logs()
                    for name, log in logs.items():
                        folder.write(f"{place}/logs/{name}.log", log)
        except NoResult as error:
            if error.output:
                folder.write(f"{place}/build.log", error.output)
            result = StepResult(logs=tails({"the build": error.output, **logs}), folder=place)
            cause = await self._compared_with_the_base(error, file, clients)
            for step in _without_a_stack(left, cause, result if result.logs else None):
                keep(step)

    async def _compared_with_the_base(self, error: NoResult, file: str, clients: dict[str, Client]) -> NoResult:
        """A stack that starts on the base and not here is the change's fault. One that starts on neither is not."""
        head, base = self.plan.repository, self.plan.base
        if not (isinstance(error, Broken | Unexplained) and head and base and base.is_whole):
            return error
        if file not in base.repository.suite.stacks:
            return error
        try:
            async with self.sandboxes.open_stack(self._spec(base.repository, file, clients)) as stack:
                await stack.start()
        except Broken:
            return Blocked(f"{error}, and the base's stack does not start either")
        except NoResult:
            return error
        # What the change newly asks of CI, such as a secret, is not a bug in it.
        needs_more = _lacks(head.suite.stacks[file]) - _lacks(base.repository.suite.stacks[file])
        return error if isinstance(error, Broken) or needs_more else Broken(f"{error}. It starts on the base")

    def _clients(self, cases: Sequence[Case]) -> dict[str, Client]:
        own = {surface_name(name): own_client(name, line) for name, line in self.plan.config.stack.commands.items()}
        surfaces = {case.action.surface for case in cases if case.action and not case.gap}
        return {name: client for name, client in (CLIENTS | own).items() if name in surfaces}

    def _spec(self, repository: Repository | None, file: str, clients: dict[str, Client]) -> StackSpec:
        """Raises NoResult where a stack would be of no use."""
        if not (repository and clients):
            raise NoResult("no step can run")
        if lack := self.model.outage or self.panel.outage or (self.model.small and "a local model cannot drive"):
            raise Blocked(lack)
        tree = repository.tree
        runs_commands = any(not client.packages for client in clients.values())
        files = {f"{WORKSPACE}/{path}": tree.root / path for path in tree.files if runs_commands}
        tools = drivers_image(clients.values(), self.plan.config)
        return StackSpec(repository.suite.stacks[file], tools, files, repository.config.stack.timeout)


def _lacks(services: Sequence[Service]) -> set[str]:
    builds = [each.image for each in services if isinstance(each.image, Build)]
    return {lack for each in services for lack in each.lacks} | {lack for each in builds for lack in each.lacks}


def _without_a_stack(cases: list[Case], error: NoResult, result: StepResult | None) -> list[CaseResult]:
    """The first step stands for a product that is broken."""
    first, steps = next((case for case in cases if not case.gap), None), []
    for case in cases:
        if case.gap:
            steps.append(scenario_step(case, Outcome.GAP, case.gap))
        elif case is first or first is None or not isinstance(error, Broken):
            steps.append(scenario_step(case, error.outcome, str(error), result=result if case is first else None))
        else:
            steps.append(blocked_step(case, [first.id]))
    return steps


def _confirmed(failed: CaseResult, again: dict[str, CaseResult]) -> CaseResult:
    if (second := again[failed.id]).outcome is Outcome.FAIL:
        return second
    while second.blocked_by and second.blocked_by[0] in again:
        second = again[second.blocked_by[0]]
    what = "passed" if second.outcome is Outcome.PASS else f"could not be confirmed ({second.id}: {second.reason})"
    outcome = Outcome.BLOCKED if second.outcome is Outcome.BLOCKED else Outcome.GAP
    return failed.model_copy(
        update={
            "outcome": outcome,
            "reason": f"it failed once, and on a fresh stack it {what}. At first: {failed.reason}",
        }
    )
