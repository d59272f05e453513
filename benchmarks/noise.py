"""How often each mode blocks a change. The gate's own rule decides, on seeded draws in place of an agent."""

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

STEADY, SHAKY = [0.9] * 20, [0.9] * 16 + [0.5] * 4
ASSERTIONS = ["a", "b", "c", "d"]


@dataclass(frozen=True)
class Rates:
    blocked: float  # RED or YELLOW
    caught: float  # the first case is called a regression
    cost: float  # in runs, where one trial of every case is 1


def simulate(base: Sequence[float], head: Sequence[float], mode: Literal["strict", "regression"], pulls: int) -> Rates:
    """A trial that fails misses one of its assertions, by chance."""
    chance, runs, gate = random.Random(0), 0, GateConfig(mode=mode)
    graded = {
        missed: Attempt(
            grades=[Grade(text=t, outcome="fail" if t == missed else "pass", evidence="") for t in ASSERTIONS]
        )
        for missed in (None, *ASSERTIONS)
    }

    def at(rate: float) -> RunTrial:
        async def draw(trial: int) -> Attempt:
            nonlocal runs
            runs += 1
            return graded[None if chance.random() < rate else chance.choice(ASSERTIONS)]

        return draw

    async def outcome(before: float, after: float) -> Outcome:
        return (await run_trials(at(after), lambda: BaseBranchRun(at(before), set(ASSERTIONS)), gate, Turn())).outcome

    async def outcomes() -> list[list[Outcome]]:
        return [[await outcome(*rates) for rates in zip(base, head, strict=True)] for _ in range(pulls)]

    results = asyncio.run(outcomes())
    return Rates(
        blocked=sum(not all(each.opens_the_gate for each in pull) for pull in results) / pulls,
        caught=sum(pull[0] is Outcome.FAIL for pull in results) / pulls,
        cost=runs / pulls / len(head),
    )


def main(pulls: int = 5_000) -> None:
    for name, suite in {"20 cases at 90%": STEADY, "16 at 90%, 4 at 50%": SHAKY}.items():
        for mode in ("strict", "regression"):
            harmless, harmful = (simulate(suite, head, mode, pulls) for head in (suite, [0.1, *suite[1:]]))
            print(
                f"{name:20} {mode:11} a harmless change is blocked {harmless.blocked:5.1%} and costs "
                f"{harmless.cost:.2f}; a drop from 90% to 10% is caught {harmful.caught:.1%}"
            )
    for before, after in ((0.9, 0), (1, 0.5), (0.9, 0.5), (0.5, 0.1), (0.5, 0), (0, 0)):
        alone = simulate([before], [after], "regression", pulls)
        print(f"One case, {before:4.0%} to {after:4.0%}: blocked {alone.blocked:5.1%}, in {alone.cost:.1f} runs")


if __name__ == "__main__":
    main()
