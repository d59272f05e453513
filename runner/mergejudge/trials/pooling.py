"""Runs further rounds of trials of a set of cases, until it is clear whether the change made the set worse."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from mergejudge.core.values import Label, Outcome
from mergejudge.results.case_result import INCONCLUSIVE
from mergejudge.results.comparison import Runs
from mergejudge.results.grades import Attempt, Grade
from mergejudge.trials.paired_test import Answer, CaseTrials, compare_cases, whole_rounds
from mergejudge.trials.running import BaseBranchRun, RunTrial, TrialsOutcome, passes
from mergejudge.trials.sampling import Need

LEAST_ODDS = 0.2  # of a fall, for which further trials are run
LEAST_ODDS_IF_BLOCKED = 2  # the change is blocked anyway, so they are run only if a fall is likely


class PooledCase:
    """A case that both sides have, with the trials that it has had so far."""

    def __init__(self, tried: TrialsOutcome, run_trial: RunTrial, base_run: BaseBranchRun) -> None:
        self.head = list(tried.trials.head)
        self.base = list(tried.trials.base)
        self.is_a_regression = tried.trials.label is Label.REGRESSION
        self.run_trial = run_trial
        self.base_run = base_run

    @property
    def compared(self) -> frozenset[str]:
        """The assertions of both sides. One that never passes is left out, since it would hide all the others."""
        passed = {grade.text for trial in (*self.head, *self.base) for grade in trial.grades if grade.outcome == "pass"}
        return frozenset(passed & self.shared)

    @property
    def shared(self) -> set[str]:
        return {grade.text for grade in self.head[0].grades} & self.base_run.assertions

    @property
    def trials(self) -> CaseTrials:
        compared = self.compared
        return CaseTrials(*([passes(compared, trial) for trial in side] for side in (self.head, self.base)))

    @property
    def new_failures(self) -> list[Grade]:
        """One for each assertion that fails more often with the change."""
        failed = {grade.text: grade for trial in self.head for grade in trial.failures if grade.text in self.compared}
        return [grade for text, grade in failed.items() if _failed(self.head, text) > _failed(self.base, text)]


@dataclass(frozen=True)
class PooledOutcome:
    outcome: Outcome
    head: Runs
    base: Runs
    error: str = ""  # why there is no result


async def run_pooled_test(cases: Sequence[PooledCase], tests: int, concurrency: int) -> PooledOutcome:
    """A case that got worse by itself is already reported, so the question is whether the others did."""
    slots = asyncio.Semaphore(concurrency)

    async def add_trial(trials: list[Attempt], run_trial: RunTrial) -> Attempt:
        async with slots:
            trials.append(await run_trial(len(trials) + 1))
        return trials[-1]

    def ended(outcome: Outcome, error: str = "") -> PooledOutcome:
        return PooledOutcome(outcome, *_runs([case.trials for case in cases if case.compared]), error)

    others = [case for case in cases if not case.is_a_regression]
    least_odds = LEAST_ODDS if len(others) == len(cases) else LEAST_ODDS_IF_BLOCKED
    while any(False in case.trials.head for case in others):
        tested = [case for case in others if case.compared]
        answer = compare_cases([case.trials for case in tested], tests, least_odds)
        if isinstance(answer, Answer):
            return ended(Outcome.FAIL if answer is Answer.WORSE else Outcome.PASS)
        if answer is Need.MORE_THAN_ALLOWED:
            return ended(Outcome.GAP, INCONCLUSIVE)
        sides = [(c.head, c.run_trial) if answer is Need.HEAD else (c.base, c.base_run.run_trial) for c in tested]
        fewest = min(len(trials) for trials, _ in sides)
        async with asyncio.TaskGroup() as group:
            added = [group.create_task(add_trial(*side)) for side in sides if len(side[0]) == fewest]
        if stopped := next((task.result() for task in added if task.result().error), None):
            outcome = Outcome.BLOCKED if stopped.blocked else Outcome.GAP
            return ended(outcome, f"the extra trials stopped early: {stopped.error}")
    return ended(Outcome.PASS)


def _runs(cases: Sequence[CaseTrials]) -> tuple[Runs, Runs]:
    """In whole rounds, so that every case has the same weight."""
    head, base = whole_rounds(cases) if cases else (0, 0)
    return (
        Runs.of(each for case in cases for each in case.head[:head]),
        Runs.of(each for case in cases for each in case.base[:base]),
    )


def _failed(trials: Sequence[Attempt], assertion: str) -> float:
    """The share of the trials in which the assertion fails."""
    return sum(grade.text == assertion for trial in trials for grade in trial.failures) / max(1, len(trials))
