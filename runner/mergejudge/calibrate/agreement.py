"""Statistics of how well a judge's grades agree with the labels."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

from mergejudge.core.values import Value
from mergejudge.results.grades import Mark
from mergejudge.results.intervals import Interval, of_rate


class Share(Value):
    count: int
    of: int
    rate: float | None
    interval: Interval | None

    @classmethod
    def out_of(cls, count: int, of: int) -> Self:
        interval = of_rate([1] * count + [0] * (of - count)) if of else None
        return cls(count=count, of=of, rate=count / of if of else None, interval=interval)

    def __str__(self) -> str:
        if self.interval is None or self.rate is None:
            return "n/a, since no such example got a grade"
        return "{} of {}, {:.0%} ({:.0%} to {:.0%})".format(self.count, self.of, self.rate, *self.interval)


class Agreement(Value):
    """Rates and kappa are over the examples that got a pass or a fail."""

    false_pass: Share
    false_fail: Share
    unknown: Share
    kappa: float | None

    @classmethod
    def between(cls, labels: Iterable[bool], marks: Iterable[Mark]) -> Self:
        counts = Counter(zip(labels, marks, strict=True))
        true_passes = counts[True, "pass"]
        false_fails = counts[True, "fail"]
        false_passes = counts[False, "pass"]
        true_fails = counts[False, "fail"]
        should_pass = true_passes + false_fails
        should_fail = false_passes + true_fails
        # Cohen's kappa, in its closed form for two classes.
        numerator = 2 * (true_passes * true_fails - false_passes * false_fails)
        denominator = (true_passes + false_passes) * should_fail + (false_fails + true_fails) * should_pass
        return cls(
            false_pass=Share.out_of(false_passes, should_fail),
            false_fail=Share.out_of(false_fails, should_pass),
            unknown=Share.out_of(counts.total() - should_pass - should_fail, counts.total()),
            kappa=numerator / denominator if denominator else None,
        )
