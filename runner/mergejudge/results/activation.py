"""Precision and recall of a skill's trigger evals: does the agent load the skill for the right requests?"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from mergejudge.results.case_result import CaseResult, TriggerResult


@dataclass(frozen=True)
class Activation:
    """No rate is given unless every query has a result."""

    skill: str
    agent: str  # empty unless the run has several
    counts: Counter[tuple[bool, bool | None]]  # by whether the skill should load, and whether it did

    @property
    def name(self) -> str:
        return f"{self.skill}@{self.agent}" if self.agent else self.skill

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
        """With skill-eval's field names."""
        true_positives = self.counts[True, True]
        false_positives = self.counts[False, True]
        false_negatives = self.counts[True, False]
        true_negatives = self.counts[False, False]
        return {
            "total": self.total,
            "tp": true_positives,
            "fp": false_positives,
            "fn": false_negatives,
            "tn": true_negatives,
            "precision": self.precision,
            "recall": self.recall,
            "accuracy": self._share(true_positives + true_negatives, false_positives + false_negatives),
        }

    def _share(self, right: int, wrong: int) -> float | None:
        return right / (right + wrong) if right + wrong and self.graded == self.total else None


def activations(steps: Iterable[CaseResult]) -> list[Activation]:
    found: dict[tuple[str, str], Counter[tuple[bool, bool | None]]] = {}
    for result in (step.result for step in steps if isinstance(step.result, TriggerResult)):
        found.setdefault((result.skill, result.agent_label), Counter())[result.expected, result.fired] += 1
    unsorted = [Activation(skill, agent, counts) for (skill, agent), counts in found.items()]
    return sorted(unsorted, key=lambda activation: activation.skill)
