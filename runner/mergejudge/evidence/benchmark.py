"""Lift over the control. Only first attempts count: a retry has had a hint, and the control never gets one."""

from collections.abc import Iterable, Sequence
from statistics import fmean, pstdev
from typing import Any

from mergejudge.domain import Attempt, Step, TaskResult, Value


class Lift(Value):
    """Pass rates of one skill. Every case weighs the same; an ungraded one is counted, and never averaged."""

    skill: str
    cases: int
    graded: list[TaskResult]

    @property
    def paired(self) -> list[tuple[Attempt, Attempt]]:
        return [(task.attempts[0], task.control) for task in self.graded if task.control and task.control.graded]

    @property
    def complete(self) -> bool:
        return len(self.graded) == self.cases

    @property
    def first(self) -> float | None:
        return _mean([_rate(task.attempts[0]) for task in self.graded]) if self.complete else None

    @property
    def best(self) -> float | None:
        return _mean([_rate(task.attempts[task.best]) for task in self.graded]) if self.complete else None

    @property
    def control(self) -> float | None:
        return _mean([_rate(control) for _, control in self.paired]) if len(self.paired) == self.cases else None

    @property
    def lift(self) -> float | None:
        return None if self.first is None or self.control is None else self.first - self.control

    def as_benchmark(self, model: str, generated_at: str) -> dict[str, Any]:
        """skill-eval's benchmark.json. The delta is taken over the cases that both arms have a grade for."""
        summary = {
            "with_skill": _statistics([task.attempts[0] for task in self.graded]),
            "baseline": _statistics([control for _, control in self.paired]),
            "delta": {
                name: _mean([measure(first) - measure(control) for first, control in self.paired])
                for name, measure in _MEASURES.items()
            },
            "best_attempt": {"pass_rate": _spread([_rate(task.attempts[task.best]) for task in self.graded])},
        }
        return {
            "schema_version": 1,
            "skill_name": self.skill,
            "generated_at": generated_at,
            "cases": {"total": self.cases, "graded": len(self.graded), "paired": len(self.paired)},
            "run_summary": summary,
            "models": {model: summary},
        }


def lifts(steps: Iterable[Step]) -> list[Lift]:
    by_skill: dict[str, list[TaskResult]] = {}
    for step in steps:
        if isinstance(step.result, TaskResult):
            by_skill.setdefault(step.result.skill, []).append(step.result)
    return [
        Lift(skill=skill, cases=len(tasks), graded=[task for task in tasks if task.attempts[0].graded])
        for skill, tasks in sorted(by_skill.items())
    ]


def _rate(attempt: Attempt) -> float:
    return attempt.passed / len(attempt.grades)


def _seconds(attempt: Attempt) -> float:
    return attempt.duration_ms / 1000


def _tokens(attempt: Attempt) -> float:
    return attempt.tokens


_MEASURES = {"pass_rate": _rate, "time_seconds": _seconds, "tokens": _tokens}


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _spread(values: Sequence[float]) -> dict[str, float | None]:
    return {"mean": _mean(values), "stddev": pstdev(values) if values else None}


def _statistics(attempts: Sequence[Attempt]) -> dict[str, Any]:
    return {name: _spread([measure(attempt) for attempt in attempts]) for name, measure in _MEASURES.items()}
