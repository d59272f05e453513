"""The results of a suite: the application's score on a dataset, beside that of the base branch."""

from typing import Literal

from mergejudge.core.values import Value
from mergejudge.results.comparison import Runs
from mergejudge.results.intervals import Interval


class RowAttempt(Value):
    passed: bool | None  # None if it was not run, or not graded
    output: str = ""
    reason: str = ""  # why it did not pass
    crashed: bool = False
    blocked: bool = False
    seconds: float = 0
    tokens: int = 0
    cost_usd: float | None = 0


class RowResult(Value):
    """The first trial of one row, on each side."""

    id: str
    line: int
    input: str
    expected: str = ""
    tags: list[str] = []
    head: RowAttempt
    base: RowAttempt | None = None  # None for a new row, and where there is no base

    @property
    def change(self) -> str:
        if self.head.passed is None or (self.base and self.base.passed is None):
            return "not run"
        if self.base and self.base.passed != self.head.passed:
            return "fixed" if self.head.passed else "broken"
        return "passed" if self.head.passed else "failed"


class Scores(Value):
    """For the rows that both sides have."""

    head: Runs = Runs()
    base: Runs = Runs()
    fixed: int = 0
    broken: int = 0


class Measures(Value):
    p95_seconds: float = 0
    cost_per_row: float | None = None


class SuiteResult(Value):
    kind: Literal["suite"] = "suite"
    name: str
    score: Runs  # on all rows. One that was not run counts as not passed
    compared: Scores = Scores()
    interval: Interval | None = None  # of the difference between the two sides
    by_tag: dict[str, Scores] = {}
    new_rows: Runs = Runs()
    crashed: int = 0
    not_run: int = 0
    not_run_on_base: int = 0
    min_score: float | None = None
    models: list[str] = []  # as --app-model named them
    head: Measures = Measures()
    base: Measures | None = None
    examples: list[RowResult] = []  # a few that failed, the broken ones first
    has_labels: bool = False  # each row expects one exact text
    rows_file: str = ""  # in the run folder, with a RowResult on each line
    is_advice: bool = False
    # Repair sees only failures that are not held out, and its patch must reach a number of passes among the others.
    for_repair: list[RowResult] = []
    held_out_passed: int = 0
    held_out_needed: int = 0

    @property
    def has_a_score(self) -> bool:
        return self.crashed + self.not_run < self.score.total
