"""Runs one scenario: its steps in order, and then whatever failed once more, on a fresh stack."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mergejudge.agents.clients import CLIENTS, Client, drivers_image, own_client
from mergejudge.agents.driver import Driver
from mergejudge.backstop.unfetched import block_if_pointer_was_read
from mergejudge.cases.case import with_prerequisites
from mergejudge.cases.change import Change
from mergejudge.cases.services import Services
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.errors import Blocked, NoResult, Unexplained
from mergejudge.core.values import Outcome
from mergejudge.results.case_result import CaseResult, StepResult
from mergejudge.results.folder import slug
from mergejudge.sandbox.base import WORKSPACE
from mergejudge.sandbox.stack import Build, Files, Service, ServiceFailed, StackSpec
from mergejudge.scenarios.case import StepCase
from mergejudge.scenarios.discovery import find_scenarios
from mergejudge.scenarios.steps import StepRunner, tails
from mergejudge.scenarios.surfaces import surface_name

OnResult = Callable[[CaseResult], None]


@dataclass(frozen=True)
class ScenarioRun:
    file: str
    change: Change
    services: Services

    async def run(self, cases: list[StepCase]) -> None:
        failed: list[CaseResult] = []
        again: dict[str, CaseResult] = {}

        def record_unless_failed(result: CaseResult) -> None:
            if result.outcome is Outcome.FAIL:
                failed.append(result)
            else:
                self.services.record(result)

        await self._run_once(cases, 1, record_unless_failed)
        if failed:
            chains = with_prerequisites([result.id for result in failed], cases)
            await self._run_once(chains, 2, lambda result: again.update({result.id: result}))
        for result in failed:
            self.services.record(block_if_pointer_was_read(_confirmed(result, again), self.change.head.tree))

    async def _run_once(self, cases: Sequence[StepCase], number: int, on_result: OnResult) -> None:
        services = self.services
        folder = services.folder
        place = f"scenarios/{slug(cases[0].scenario or 'main')}/run-{number}"
        clients = self._clients(cases)
        waiting = list(cases)
        logs: dict[str, str] = {}
        try:
            tools = self._tools(self.change.head, clients)
            spec = self._spec(self.change.head)
            async with services.sandboxes.open_stack(spec) as stack:
                try:
                    container = await stack.start(*tools)
                    driver = Driver(
                        services.driver, self.change.head.config, folder.mask, stack, spec.services, container
                    )
                    async for result in StepRunner(cases, clients, driver, services, place).results():
                        on_result(result)
                        del waiting[0]
                finally:
                    logs = await stack.logs()
                    for name, log in logs.items():
                        folder.write(f"{place}/logs/{name}.log", log)
        except NoResult as error:
            if error.output:
                folder.write(f"{place}/build.log", error.output)
            details = StepResult(logs=tails({"the build": error.output, **logs}), folder=place)
            cause = await self._compared_with_the_base(error, clients)
            for result in _without_a_stack(waiting, cause, details if details.logs else None):
                on_result(result)

    async def _compared_with_the_base(self, error: NoResult, clients: dict[str, Client]) -> NoResult:
        """A stack that starts on the base and not here is the change's fault. One that starts on neither is not."""
        base = self.change.base
        if not (isinstance(error, ServiceFailed | Unexplained) and base and base.is_whole):
            return error
        if self.file not in find_scenarios(base).stacks:
            return error
        try:
            async with self.services.sandboxes.open_stack(self._spec(base)) as stack:
                await stack.start(*self._tools(base, clients))
        except ServiceFailed:
            return Blocked(f"{error}, and the stack does not start on the base branch either")
        except NoResult:
            return error
        # If the change needs something new from CI, such as a secret, that is not a bug in the change.
        needs_more = _unmet_needs(self._stack(self.change.head)) - _unmet_needs(self._stack(base))
        if isinstance(error, ServiceFailed) or needs_more:
            return error
        return ServiceFailed(f"{error}. It starts on the base branch")

    def _clients(self, cases: Sequence[StepCase]) -> dict[str, Client]:
        commands = self.change.head.config.stack.commands
        own = {surface_name(name): own_client(name, line) for name, line in commands.items()}
        surfaces = {case.surface for case in cases if not case.gap}
        return {name: client for name, client in (CLIENTS | own).items() if name in surfaces}

    def _stack(self, side: Snapshot) -> list[Service]:
        return find_scenarios(side).stacks[self.file]

    def _spec(self, side: Snapshot) -> StackSpec:
        return StackSpec(self._stack(side), side.config.stack.timeout)

    def _tools(self, side: Snapshot, clients: dict[str, Client]) -> tuple[Build, Files]:
        """The driver's image and files. Raises NoResult if no step could run, so that no stack is started in vain."""
        model = self.services.driver
        if not clients:
            raise NoResult("no step can run")
        if outage := model.outage or self.services.judge.outage:
            raise Blocked(outage)
        if model.small:
            raise Blocked("a local model is too small to carry out a scenario's steps")
        tree = side.tree
        runs_commands = any(not client.packages for client in clients.values())
        files = {f"{WORKSPACE}/{path}": tree.root / path for path in tree.files if runs_commands}
        return drivers_image(clients.values(), self.change.head.config), files


def _unmet_needs(services: Sequence[Service]) -> set[str]:
    builds = [each.image for each in services if isinstance(each.image, Build)]
    return {lack for each in services for lack in each.lacks} | {lack for each in builds for lack in each.lacks}


def _without_a_stack(cases: list[StepCase], error: NoResult, result: StepResult | None) -> list[CaseResult]:
    """If the product is broken, only the first step fails, and it blocks the others."""
    first = next((case for case in cases if not case.gap), None)
    steps = []
    for case in cases:
        if case.gap:
            steps.append(case.result(Outcome.GAP, case.gap))
        elif case is first or first is None or not isinstance(error, ServiceFailed):
            steps.append(case.result(error.outcome, str(error), result if case is first else None))
        else:
            steps.append(case.blocked_by([first.id]))
    return steps


def _confirmed(failed: CaseResult, again: dict[str, CaseResult]) -> CaseResult:
    """A failure counts only if the step fails in the second run too."""
    second = again[failed.id]
    if second.outcome is Outcome.FAIL:
        return second
    while second.blocked_by and second.blocked_by[0] in again:
        second = again[second.blocked_by[0]]
    what = "passed" if second.outcome is Outcome.PASS else f"could not be confirmed ({second.id}: {second.reason})"
    outcome = Outcome.BLOCKED if second.outcome is Outcome.BLOCKED else Outcome.GAP
    reason = f"it failed once, and on a fresh stack it {what}. The first failure: {failed.reason}"
    return failed.model_copy(update={"outcome": outcome, "reason": reason})
