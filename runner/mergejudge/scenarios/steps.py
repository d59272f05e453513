"""Carries out a scenario's steps on one running stack, and has each one judged."""

import re
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field

from mergejudge.agents.clients import Client
from mergejudge.agents.driver import Driver, DriverTask, StepOutput
from mergejudge.cases.case import with_prerequisites
from mergejudge.cases.services import Services
from mergejudge.core.errors import NoResult
from mergejudge.core.text import shorten
from mergejudge.core.values import Outcome
from mergejudge.judge.output_input import StepInput
from mergejudge.repo.tree import join
from mergejudge.results.case_result import CaseResult, Observation, StepResult
from mergejudge.results.folder import slug
from mergejudge.results.grades import Grade
from mergejudge.scenarios.case import StepCase
from mergejudge.scenarios.reader import REFERENCE

LOG_TAIL_CHARS = 2_000
_OUTCOMES = {"pass": Outcome.PASS, "fail": Outcome.FAIL, "unknown": Outcome.GAP}


def tails(logs: Mapping[str, str]) -> dict[str, str]:
    """The end of each log. The cut is marked with "…", so that a secret which is cut in two is still masked."""
    ends = {name: log if len(log) <= LOG_TAIL_CHARS else f"…{log[-LOG_TAIL_CHARS:]}" for name, log in logs.items()}
    return {name: end for name, end in ends.items() if end.strip()}


@dataclass
class StepRunner:
    cases: Sequence[StepCase]
    clients: Mapping[str, Client]
    driver: Driver
    services: Services
    place: str
    passed: dict[str, StepOutput] = field(default_factory=dict)

    async def results(self) -> AsyncIterator[CaseResult]:
        for case in self.cases:
            if not_passed := [id_ for id_ in case.after if id_ not in self.passed]:
                yield case.blocked_by(not_passed)
            elif case.gap:
                yield case.result(Outcome.GAP, case.gap)
            else:
                self.services.progress.started(case.id)
                yield await self._run_step(case, self.clients[case.surface])

    async def _run_step(self, case: StepCase, client: Client) -> CaseResult:
        started = time.monotonic()
        place = f"{self.place}/steps/{slug(case.own_id)}"
        output = StepOutput()
        grade = None
        logs = {}
        try:
            grade = await self._drive_and_judge(case, client, output, place)
            outcome, reason = await self._outcome(grade)
            if outcome is Outcome.FAIL:
                logs = tails(await self.driver.stack.logs())
        except NoResult as error:
            outcome = error.outcome
            reason = str(error)
        if outcome is Outcome.PASS:
            self.passed[case.id] = output
        self.services.folder.write(f"{place}/observed.txt", "\n\n".join(map(str, output.observations)))
        for number, picture in enumerate(output.pictures, 1):
            self.services.folder.write(f"{place}/screenshot-{number}.png", picture)
        last = [
            Observation(call=shorten(o.call, 400), returned=shorten(o.returned, 1000)) for o in output.observations[-3:]
        ]
        result = StepResult(grade=grade, values=output.values, observed=last, logs=logs, folder=place)
        duration = {"duration_ms": round((time.monotonic() - started) * 1000)}
        return case.result(outcome, reason, result).model_copy(update=duration)

    async def _outcome(self, grade: Grade) -> tuple[Outcome, str]:
        """A service that has stopped explains a failure better than the judge can, and a crash fails any step."""
        outcome = _OUTCOMES[grade.outcome]
        crash = await self.driver.stack.find_crash()
        if crash and Outcome.FAIL in (outcome, crash.outcome):
            return crash.outcome, str(crash)
        if outcome is Outcome.GAP:
            return outcome, f"the judge could not tell whether the step was carried out: {grade.evidence}"
        return outcome, grade.evidence

    async def _drive_and_judge(self, case: StepCase, client: Client, output: StepOutput, place: str) -> Grade:
        before = with_prerequisites([case.id], self.cases)[:-1]
        chain = {each.id: self.passed[each.id] for each in before}
        indirect = {id_ for each in before for id_ in each.after}
        direct = [id_ for id_ in chain if id_ not in indirect]

        def value_of(reference: re.Match[str]) -> str:
            step, name = reference.groups()
            value = chain.get(join(case.scenario, step), StepOutput()).values.get(name)
            if value is None:
                raise NoResult(f"no earlier step gave a value for {reference[0]}")
            return value

        intent = REFERENCE.sub(value_of, case.prompt)
        hint = REFERENCE.sub(value_of, case.hint)
        assertion = REFERENCE.sub(value_of, case.assertions[0].text)
        used = (pair for each in self.cases for pair in REFERENCE.findall(each.assertions[0].text))
        wanted = list(dict.fromkeys(name for id_, name in used if id_ == case.own_id))
        earlier = {id_: each.summary for id_, each in list(chain.items())[-5:]}
        await self.driver.run_step(DriverTask(case.id, intent, hint, client, earlier, direct, wanted), output)
        if not output.observations:
            raise NoResult("the driver called no tool, so there is nothing to judge")
        grading = await self.services.judge.decide(
            StepInput(output.observations, output.pictures, earlier), [self.services.folder.mask(assertion)]
        )
        self.services.folder.write(f"{place}/judge-replies.json", {"schema_version": 1, "replies": grading.replies})
        if grading.error:
            raise grading.error
        return grading.grades[0]
