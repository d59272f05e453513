"""Measures how often the gate blocks a change, and what that costs. Its real rules run on seeded random results.

Exits with 1 if a target is missed.
"""

import argparse
import asyncio
import random
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from mergejudge.core.config import GateConfig
from mergejudge.evals.history import TRIALS_AFTER_A_REGRESSION
from mergejudge.judge.voting import FOR_CHECKS, TWO_OF_THREE, Voting
from mergejudge.results.grades import Attempt, Grade, Mark
from mergejudge.trials import row_test
from mergejudge.trials.pooling import PooledCase, run_pooled_test
from mergejudge.trials.running import BaseBranchRun, RunTrial, run_trials
from mergejudge.trials.sampling import is_shared_by_all_changes
from mergejudge.trials.scheduler import Turn

# Skills, as the pass rate of each case.
STEADY = [0.9] * 20
MIXED = [0.9] * 16 + [0.5] * 4
ASSERTIONS = ["a", "b", "c", "d"]


@dataclass(frozen=True)
class Change:
    base: Sequence[float]
    head: Sequence[float]
    mode: Literal["strict", "regression"] = "regression"
    skills: int = 1  # how many such skills it touches, or shards it runs on
    cached: Sequence[bool] = ()  # the first results of the base's first case that all changes share
    is_pushed_again: bool = False  # after a regression


@dataclass(frozen=True)
class Rates:
    blocked: float  # the share of pull requests that are RED or YELLOW
    cost: float  # in runs of the head and the base, where one trial of every case is 1


def simulate(change: Change, pulls: int) -> Rates:
    """A failing trial fails one assertion, chosen at random."""
    dice = random.Random(0)
    gate = GateConfig(mode=change.mode)
    least = TRIALS_AFTER_A_REGRESSION if change.is_pushed_again else 0
    runs = 0
    attempts = {failing: _attempt(failing) for failing in (None, *ASSERTIONS)}

    def passing_at(rate: float, cached: Sequence[bool] = ()) -> RunTrial:
        shared = iter(cached)

        async def run_trial(trial: int) -> Attempt:
            nonlocal runs
            runs += 1
            passes = dice.random() < rate
            passes = next(shared, passes) if is_shared_by_all_changes(trial) else passes
            return attempts[None if passes else dice.choice(ASSERTIONS)]

        return run_trial

    async def run_case(index: int) -> tuple[bool, PooledCase]:
        head = passing_at(change.head[index])
        base = BaseBranchRun(passing_at(change.base[index], () if index else change.cached), set(ASSERTIONS))
        tried = await run_trials(head, lambda: base, gate, Turn(), change.skills, least)
        return tried.outcome.opens_the_gate, PooledCase(tried, head, base)

    async def skill_passes() -> bool:
        passed, cases = zip(*[await run_case(index) for index in range(len(change.head))], strict=True)
        if change.mode == "strict":
            return all(passed)
        return (await run_pooled_test(cases, change.skills, concurrency=100)).outcome.opens_the_gate and all(passed)

    async def count_blocked() -> int:
        by_pull = [[await skill_passes() for _ in range(change.skills)] for _ in range(pulls)]
        return sum(not all(skills) for skills in by_pull)

    blocked = asyncio.run(count_blocked())
    return Rates(blocked / pulls, runs / pulls / change.skills / len(change.head))


def _attempt(failing: str | None) -> Attempt:
    grades = [Grade(text=text, outcome="fail" if text == failing else "pass", evidence="") for text in ASSERTIONS]
    return Attempt(grades=grades)


@dataclass(frozen=True)
class Votes:
    wrong: float
    split: float
    calls: float


def exact_votes(voting: Voting, accuracy: float, truth: Mark) -> Votes:
    """Adds up every way in which the votes can go. Each is right with the same probability."""
    other: Mark = "fail" if truth == "pass" else "pass"

    def endings(votes: list[Mark], chance: float) -> Iterator[tuple[Mark, int, float]]:
        if outcome := voting.outcome(votes):
            yield outcome, len(votes), chance
        else:
            yield from endings([*votes, truth], chance * accuracy)
            yield from endings([*votes, other], chance * (1 - accuracy))

    found = list(endings([], 1))
    wrong, split = (sum(chance for outcome, _, chance in found if outcome == each) for each in (other, "unknown"))
    return Votes(wrong, split, sum(votes * chance for _, votes, chance in found))


def _same(rates: Sequence[float], **more: object) -> Change:
    return Change(rates, rates, **more)


def _one_falls(before: float, after: float, **more: object) -> Change:
    return Change([before, *STEADY[1:]], [after, *STEADY[1:]], **more)


# Each with the least and the most that may be blocked, and the most that it may cost. None is no target.
CHANGES = {
    "harmless, 20 cases at 90%, strict mode": (_same(STEADY, mode="strict"), None, None, None),
    "harmless, 3 cases at 90%": (_same(STEADY[:3]), None, 0.02, None),
    "harmless, 8 cases at 90%": (_same(STEADY[:8]), None, 0.02, 2.3),
    "harmless, 20 cases at 90%": (_same(STEADY), None, 0.02, 1.6),
    "harmless, 16 cases at 90% and 4 at 50%": (_same(MIXED), None, 0.02, None),
    "harmless, ten such skills": (_same(MIXED, skills=10), None, 0.02, None),
    "harmless, 8 cases at 50%": (_same([0.5] * 8), None, 0.02, None),
    "3 cases fall from 90% to 60%": (Change(STEADY[:3], [0.6] * 3), None, None, None),
    "5 cases fall from 90% to 60%": (Change(STEADY[:5], [0.6] * 5), None, None, None),
    "8 cases fall from 90% to 60%": (Change(STEADY[:8], [0.6] * 8), 0.8, None, None),
    "20 cases fall from 90% to 60%": (Change(STEADY, [0.6] * 20), 0.9, None, None),
    "8 cases on 4 shards fall from 90% to 60%": (Change(STEADY[:2], [0.6] * 2, skills=4), None, None, None),
    "20 cases fall from 90% to 75%": (Change(STEADY, [0.75] * 20), None, None, None),
    "1 of 20 falls from 90% to 10%": (_one_falls(0.9, 0.1), 0.85, None, None),
    "1 of 20 falls from 100% to 50%": (_one_falls(1, 0.5), 0.4, None, None),
    "1 of 20 falls from 50% to 0%": (_one_falls(0.5, 0), None, None, None),
    "pushed again: harmless, 8 cases at 90%": (_same(STEADY[:8], is_pushed_again=True), None, 0.02, None),
    "pushed again: 8 cases fall to 60%": (Change(STEADY[:8], [0.6] * 8, is_pushed_again=True), None, None, None),
    "pushed again: 1 of 20 falls to 10%": (_one_falls(0.9, 0.1, is_pushed_again=True), None, None, None),
    "lucky cache: harmless, 1 of 20 at 50%": (_one_falls(0.5, 0.5, cached=[True] * 5), None, None, None),
    "unlucky cache: 1 of 20 falls to 10%": (_one_falls(0.9, 0.1, cached=[False]), None, None, None),
}


def measure_trials(pulls: int) -> Iterator[bool]:
    for name, (change, least, most, most_cost) in CHANGES.items():
        rates = simulate(change, pulls // change.skills)
        met = (least or 0) <= rates.blocked <= (most or 1) and rates.cost <= (most_cost or rates.cost)
        print(f"{'' if met else 'MISSED':7}{name:42} blocked {rates.blocked:6.1%}, cost {rates.cost:5.2f}", flush=True)
        yield met


def measure_votes() -> Iterator[bool]:
    for name, voting in {"check": FOR_CHECKS, "assertion": TWO_OF_THREE}.items():
        for accuracy, most_wrong, most_calls in ((0.7, 0.1, voting.most), (0.95, 0.01, 3)):
            violated, held = (exact_votes(voting, accuracy, truth) for truth in ("fail", "pass"))
            met = voting is not FOR_CHECKS or (
                max(violated.wrong, held.wrong) <= most_wrong and held.calls < most_calls
            )
            print(
                f"{'' if met else 'MISSED':7}{name:10} judge right {accuracy:.0%}: false pass {violated.wrong:5.2%},"
                f" false failure {held.wrong:5.2%}, split {held.split:6.2%}, {held.calls:.2f} votes"
            )
            yield met


def simulate_rows(base: Sequence[float], head: Sequence[float], pulls: int) -> float:
    """The share of pull requests that a suite blocks. The rates are those of its rows."""
    dice = random.Random(0)

    def difference(row: int) -> int:
        return (dice.random() < head[row]) - (dice.random() < base[row])

    def is_blocked() -> bool:
        firsts = list(map(difference, range(len(base))))
        if not row_test.needs_more_trials(firsts.count(-1), firsts.count(1)):
            return False
        later = range(row_test.TRIALS - 1)
        differences = [first + sum(difference(row) for _ in later) for row, first in enumerate(firsts) if first]
        return not row_test.compare_rows(differences).opens_the_gate

    return sum(is_blocked() for _ in range(pulls)) / pulls


def measure_rows(pulls: int) -> Iterator[bool]:
    def rows(steady: float, hard: float, changing: int) -> list[float]:
        """20 rows pass half the time, 10 are hard, and of the rest some change."""
        return [*[0.5] * 20, *[hard] * 10, *[steady] * changing, *[1] * (170 - changing)]

    for name, head, least, most in (
        ("harmless", rows(1, 0, 0), 0, 0.02),
        ("fixes 10 and breaks 7", rows(0, 1, 7), 0, 0.01),
        ("breaks 16, or 8 points", rows(0, 0, 16), 0.9, 1),
        ("makes 32 unstable, or 8 points", rows(0.5, 0, 32), 0, 1),
        ("breaks 8, or 4 points", rows(0, 0, 8), 0, 1),
    ):
        blocked = simulate_rows(rows(1, 0, 0), head, pulls)
        print(f"{'' if least <= blocked <= most else 'MISSED':7}200 rows, {name:32} blocked {blocked:6.1%}", flush=True)
        yield least <= blocked <= most


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pulls", type=int, default=3_000, help="how many pull requests are simulated for each row")
    pulls = parser.parse_args().pulls
    sys.exit(not all([*measure_votes(), *measure_rows(pulls), *measure_trials(pulls)]))


if __name__ == "__main__":
    main()
