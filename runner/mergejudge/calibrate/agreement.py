"""How far a judge agrees with the labels."""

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
    def take(cls, count: int, of: int) -> Self:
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
        tp, fn, fp, tn = (counts[label, mark] for label in (True, False) for mark in _DECIDED)
        chance = (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)
        return cls(
            false_pass=Share.take(fp, fp + tn),
            false_fail=Share.take(fn, fn + tp),
            unknown=Share.take(counts.total() - tp - fn - fp - tn, counts.total()),
            kappa=2 * (tp * tn - fp * fn) / chance if chance else None,
        )


_DECIDED: tuple[Mark, ...] = ("pass", "fail")
