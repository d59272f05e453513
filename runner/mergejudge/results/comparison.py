"""How often a skill's cases passed with the change, and on the base branch."""

from collections.abc import Iterable
from math import hypot
from typing import Self

from mergejudge.core.values import Value
from mergejudge.results import intervals


class Runs(Value):
    passed: int = 0
    total: int = 0

    @classmethod
    def of(cls, outcomes: Iterable[bool | None]) -> Self:
        """None stands for a run that was not graded."""
        graded = [each for each in outcomes if each is not None]
        return cls(passed=sum(graded), total=len(graded))

    @property
    def rate(self) -> float:
        return self.passed / self.total

    @property
    def percent(self) -> str:
        return f"{self.rate:.1%}".replace(".0%", "%") if self.total else "n/a"

    @property
    def interval(self) -> intervals.Interval:
        return intervals.of_rate([self.rate] * self.total)

    def __add__(self, other: "Runs") -> "Runs":
        return Runs(passed=self.passed + other.passed, total=self.total + other.total)


class Comparison(Value):
    name: str
    head: Runs
    base: Runs  # none, unless a failure raised the question
    never_pass: int = 0  # assertions that failed in every run on both sides, and are not counted

    @property
    def possible_fall(self) -> float:
        """The largest fall in the pass rate that fits these runs: the upper end of Newcombe's 95% interval."""
        head = self.head
        if not self.base.total:
            return 1 - head.interval[0]
        margin = hypot(self.base.interval[1] - self.base.rate, head.rate - head.interval[0])
        return max(0, self.base.rate - head.rate + margin)

    def __str__(self) -> str:
        here = f"passed {self.head.passed} of {self.head.total} {'run' if self.head.total == 1 else 'runs'} here"
        there = f" and {self.base.passed} of {self.base.total} on the base branch" if self.base.total else ""
        return here + there + (", not counting assertions that never pass" if self.never_pass else "")


def summed(comparisons: Iterable[Comparison]) -> list[Comparison]:
    """Adds up those of the same name, which come from different shards."""
    by_name: dict[str, Comparison] = {}
    for each in comparisons:
        known = by_name.get(each.name, Comparison(name=each.name, head=Runs(), base=Runs()))
        counts = {"head": known.head + each.head, "base": known.base + each.base}
        by_name[each.name] = Comparison(name=each.name, never_pass=known.never_pass + each.never_pass, **counts)
    return [by_name[name] for name in sorted(by_name)]
