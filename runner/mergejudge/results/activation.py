"""How well a skill's description draws the right requests."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from mergejudge.results.case_result import CaseResult, TriggerResult


@dataclass(frozen=True)
class Activation:
    """No rate is given unless every query has a result."""

    skill: str
    player: str
    counts: Counter[tuple[bool, bool | None]]  # by what was expected, and what happened

    @property
    def name(self) -> str:
        return f"{self.skill}@{self.player}" if self.player else self.skill

    @property
    def total(self) -> int:
        return self.counts.total()

    @property
    def graded(self) -> int:
        return self.total - self.counts[True, None] - self.counts[False, None]

    @property
    def precision(self) -> float | None:
        return self._share(self.counts[True, True], self.counts[False, True])

    @property
    def recall(self) -> float | None:
        return self._share(self.counts[True, True], self.counts[True, False])

    def summary(self) -> dict[str, Any]:
        """In skill-eval's words."""
        tp, fp, fn, tn = (self.counts[expected, fired] for fired in (True, False) for expected in (True, False))
        rates = {"precision": self.precision, "recall": self.recall, "accuracy": self._share(tp + tn, fp + fn)}
        return {"total": self.total, "tp": tp, "fp": fp, "fn": fn, "tn": tn, **rates}

    def _share(self, right: int, wrong: int) -> float | None:
        return right / (right + wrong) if right + wrong and self.graded == self.total else None


def activations(steps: Iterable[CaseResult]) -> list[Activation]:
    found: dict[tuple[str, str], Counter[tuple[bool, bool | None]]] = {}
    for result in (step.result for step in steps if isinstance(step.result, TriggerResult)):
        found.setdefault((result.skill, result.player), Counter())[result.expected, result.fired] += 1
    return [Activation(*key, counts) for key, counts in sorted(found.items(), key=lambda each: each[0][0])]
