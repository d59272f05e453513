"""One walk through a scenario's steps, on one fresh stack."""

import re
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from mergejudge.agents.clients import Client
from mergejudge.agents.driver import Driver, Errand, Seen
from mergejudge.cases.case import Case
from mergejudge.core.errors import NoResult
from mergejudge.core.text import shorten, some
from mergejudge.core.values import Outcome
from mergejudge.evals.task import Progress, step_of
from mergejudge.judge.output_input import StepInput
from mergejudge.judge.panel import JudgePanel
from mergejudge.repo.tree import join
from mergejudge.results.case_result import CaseResult, Kind, Observation, StepResult
from mergejudge.results.folder import RunFolder, slug
from mergejudge.results.grades import Grade
from mergejudge.scenarios.reader import REFERENCE, with_prerequisites

LOG_TAIL_CHARS = 2_000
_OUTCOMES = {"pass": Outcome.PASS, "fail": Outcome.FAIL, "unknown": Outcome.GAP}


def scenario_step(case: Case, outcome: Outcome, reason: str, **fields: object) -> CaseResult:
    assert case.action
    surface = "step" if case.action.surface in get_args(Kind) else case.action.surface
    own = {"surface": surface, "after": case.action.after, "trace": case.action.trace}
    return step_of(case, outcome, reason).model_copy(update=own | fields)


def blocked_step(case: Case, by: list[str]) -> CaseResult:
    return scenario_step(case, Outcome.BLOCKED, f"{some(by)} did not pass", blocked_by=by)


def tails(logs: Mapping[str, str]) -> dict[str, str]:
    """The cut is marked, so that the mask finds a secret that it went through."""
    ends = {name: log if len(log) <= LOG_TAIL_CHARS else f"…{log[-LOG_TAIL_CHARS:]}" for name, log in logs.items()}
    return {name: end for name, end in ends.items() if end.strip()}


@dataclass
class Walk:
    cases: Sequence[Case]
    clients: Mapping[str, Client]
    driver: Driver
    panel: JudgePanel
    folder: RunFolder
    place: str
    progress: Progress
    passed: dict[str, Seen] = field(default_factory=dict)

    async def steps(self) -> AsyncIterator[CaseResult]:
        for case in self.cases:
            assert case.action
            if lacking := [id_ for id_ in case.action.after if id_ not in self.passed]:
                yield blocked_step(case, lacking)
            elif case.gap:
                yield scenario_step(case, Outcome.GAP, case.gap)
            else:
                self.progress.started(case.id)
                yield await self._take(case, self.clients[case.action.surface])

    async def _take(self, case: Case, client: Client) -> CaseResult:
        seen, started, place = Seen(), time.monotonic(), f"{self.place}/steps/{slug(case.own_id)}"
        grade, logs = None, {}
        try:
            grade = await self._drive_and_judge(case, client, seen, place)
            outcome, reason = _OUTCOMES[grade.outcome], grade.evidence
            if outcome is Outcome.GAP:
                reason = f"it was not shown to be carried out: {reason}"
            casualty = await self.driver.stack.casualty()
            if casualty and (outcome is Outcome.FAIL or casualty.outcome is Outcome.FAIL):
                outcome, reason = casualty.outcome, str(casualty)
            logs = tails(await self.driver.stack.logs()) if outcome is Outcome.FAIL else {}
        except NoResult as error:
            outcome, reason = error.outcome, str(error)
        if outcome is Outcome.PASS:
            self.passed[case.id] = seen
        self.folder.write(f"{place}/observed.txt", "\n\n".join(map(str, seen.observations)))
        for number, picture in enumerate(seen.pictures, 1):
            self.folder.write(f"{place}/screenshot-{number}.png", picture)
        last = [
            Observation(call=shorten(o.call, 400), returned=shorten(o.returned, 1000)) for o in seen.observations[-3:]
        ]
        result = StepResult(grade=grade, values=seen.values, observed=last, logs=logs, folder=place)
        return scenario_step(
            case, outcome, reason, result=result, duration_ms=round((time.monotonic() - started) * 1000)
        )

    async def _drive_and_judge(self, case: Case, client: Client, seen: Seen, place: str) -> Grade:
        before = with_prerequisites([case.id], self.cases)[:-1]
        chain = {each.id: self.passed[each.id] for each in before}
        inner = {id_ for each in before if each.action for id_ in each.action.after}

        def value(found: re.Match[str]) -> str:
            if (known := chain.get(join(case.group, found[1]), Seen()).values.get(found[2])) is None:
                raise NoResult(f"no earlier step gave a value for {found[0]}")
            return known

        intent, hint, assertion = (
            REFERENCE.sub(value, text) for text in (case.prompt, case.expected_output, case.assertions[0].text)
        )
        used = (pair for each in self.cases for pair in REFERENCE.findall(each.assertions[0].text))
        wanted = list(dict.fromkeys(name for id_, name in used if id_ == case.own_id))
        earlier = {id_: each.in_short for id_, each in list(chain.items())[-5:]}
        await self.driver.carry_out(
            Errand(case.id, intent, hint, client, earlier, [id_ for id_ in chain if id_ not in inner], wanted), seen
        )
        if not seen.observations:
            raise NoResult("the driver ran no tool, so nothing was seen")
        grading = await self.panel.decide(
            StepInput(seen.observations, seen.pictures, earlier), [self.folder.mask(assertion)]
        )
        self.folder.write(f"{place}/judge-replies.json", {"schema_version": 1, "replies": grading.replies})
        if grading.error:
            raise grading.error
        return grading.grades[0]
