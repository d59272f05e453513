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
    """The cut is marked, so that the mask finds a secret that it went through."""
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
            if lacking := [id_ for id_ in case.after if id_ not in self.passed]:
                yield case.blocked_by(lacking)
            elif case.gap:
                yield case.result(Outcome.GAP, case.gap)
            else:
                self.services.progress.started(case.id)
                yield await self._take(case, self.clients[case.surface])

    async def _take(self, case: StepCase, client: Client) -> CaseResult:
        seen, started, place = StepOutput(), time.monotonic(), f"{self.place}/steps/{slug(case.own_id)}"
        grade, logs = None, {}
        try:
            grade = await self._drive_and_judge(case, client, seen, place)
            outcome, reason = _OUTCOMES[grade.outcome], grade.evidence
            if outcome is Outcome.GAP:
                reason = f"it was not shown to be carried out: {reason}"
            crash = await self.driver.stack.find_crash()
            if crash and (outcome is Outcome.FAIL or crash.outcome is Outcome.FAIL):
                outcome, reason = crash.outcome, str(crash)
            logs = tails(await self.driver.stack.logs()) if outcome is Outcome.FAIL else {}
        except NoResult as error:
            outcome, reason = error.outcome, str(error)
        if outcome is Outcome.PASS:
            self.passed[case.id] = seen
        self.services.folder.write(f"{place}/observed.txt", "\n\n".join(map(str, seen.observations)))
        for number, picture in enumerate(seen.pictures, 1):
            self.services.folder.write(f"{place}/screenshot-{number}.png", picture)
        last = [
            Observation(call=shorten(o.call, 400), returned=shorten(o.returned, 1000)) for o in seen.observations[-3:]
        ]
        result = StepResult(grade=grade, values=seen.values, observed=last, logs=logs, folder=place)
        duration = {"duration_ms": round((time.monotonic() - started) * 1000)}
        return case.result(outcome, reason, result).model_copy(update=duration)

    async def _drive_and_judge(self, case: StepCase, client: Client, seen: StepOutput, place: str) -> Grade:
        before = with_prerequisites([case.id], self.cases)[:-1]
        chain = {each.id: self.passed[each.id] for each in before}
        inner = {id_ for each in before for id_ in each.after}

        def value(found: re.Match[str]) -> str:
            if (known := chain.get(join(case.scenario, found[1]), StepOutput()).values.get(found[2])) is None:
                raise NoResult(f"no earlier step gave a value for {found[0]}")
            return known

        intent, hint, assertion = (
            REFERENCE.sub(value, text) for text in (case.prompt, case.hint, case.assertions[0].text)
        )
        used = (pair for each in self.cases for pair in REFERENCE.findall(each.assertions[0].text))
        wanted = list(dict.fromkeys(name for id_, name in used if id_ == case.own_id))
        earlier = {id_: each.summary for id_, each in list(chain.items())[-5:]}
        await self.driver.run_step(
            DriverTask(case.id, intent, hint, client, earlier, [id_ for id_ in chain if id_ not in inner], wanted), seen
        )
        if not seen.observations:
            raise NoResult("the driver ran no tool, so nothing was seen")
        grading = await self.services.judge.decide(
            StepInput(seen.observations, seen.pictures, earlier), [self.services.folder.mask(assertion)]
        )
        self.services.folder.write(f"{place}/judge-replies.json", {"schema_version": 1, "replies": grading.replies})
        if grading.error:
            raise grading.error
        return grading.grades[0]
