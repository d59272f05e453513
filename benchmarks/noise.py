"""Measures how often each gate mode blocks a change. The real decision rule runs on seeded random trials."""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from mergejudge.core.config import GateConfig
from mergejudge.core.values import Outcome
from mergejudge.results.grades import Attempt, Grade
from mergejudge.trials.running import BaseBranchRun, RunTrial, run_trials
from mergejudge.trials.scheduler import Turn

# Suites, as the pass rate of each case.
STEADY = [0.9] * 20
SHAKY = [0.9] * 16 + [0.5] * 4
ASSERTIONS = ["a", "b", "c", "d"]


@dataclass(frozen=True)
class Rates:
    blocked: float  # the share of pull requests that are RED or YELLOW
    caught: float  # the share in which the first case is reported as a regression
    cost: float  # in runs, where one trial of every case is 1


def simulate(base: Sequence[float], head: Sequence[float], mode: Literal["strict", "regression"], pulls: int) -> Rates:
    """Simulates `pulls` pull requests. A failing trial fails one assertion, chosen at random."""
    dice = random.Random(0)
    gate = GateConfig(mode=mode)
    runs = 0
    attempts = {failing: _attempt(failing) for failing in (None, *ASSERTIONS)}

    def passing_at(rate: float) -> RunTrial:
        async def run_trial(trial: int) -> Attempt:
            nonlocal runs
            runs += 1
            return attempts[None if dice.random() < rate else dice.choice(ASSERTIONS)]

        return run_trial

    async def outcome(before: float, after: float) -> Outcome:
        base_run = BaseBranchRun(passing_at(before), set(ASSERTIONS))
        return (await run_trials(passing_at(after), lambda: base_run, gate, Turn())).outcome

    async def outcomes() -> list[list[Outcome]]:
        return [[await outcome(*rates) for rates in zip(base, head, strict=True)] for _ in range(pulls)]

    results = asyncio.run(outcomes())
    return Rates(
        blocked=sum(not all(each.opens_the_gate for each in pull) for pull in results) / pulls,
        caught=sum(pull[0] is Outcome.FAIL for pull in results) / pulls,
        cost=runs / pulls / len(head),
    )


def _attempt(failing: str | None) -> Attempt:
    grades = [Grade(text=text, outcome="fail" if text == failing else "pass", evidence="") for text in ASSERTIONS]
    return Attempt(grades=grades)


def main(pulls: int = 5_000) -> None:
    for name, suite in {"20 cases at 90%": STEADY, "16 at 90%, 4 at 50%": SHAKY}.items():
        for mode in ("strict", "regression"):
            harmless = simulate(suite, suite, mode, pulls)
            harmful = simulate(suite, [0.1, *suite[1:]], mode, pulls)
            print(
                f"{name:20} {mode:11} a harmless change is blocked {harmless.blocked:5.1%} and costs "
                f"{harmless.cost:.2f}; a drop from 90% to 10% is caught {harmful.caught:.1%}"
            )
    for before, after in ((0.9, 0), (1, 0.5), (0.9, 0.5), (0.5, 0.1), (0.5, 0), (0, 0)):
        alone = simulate([before], [after], "regression", pulls)
        print(f"One case, {before:4.0%} to {after:4.0%}: blocked {alone.blocked:5.1%}, in {alone.cost:.1f} runs")


if __name__ == "__main__":
    main()
