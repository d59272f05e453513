"""What became of a case: one line of the log."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Literal, Self, get_args

from pydantic import Field

from mergejudge.core.values import Label, Outcome, Place, Value
from mergejudge.results.grades import Attempt, Grade

Kind = Literal["task", "trigger", "check", "step", "backstop", "scope"]


class Stop(StrEnum):
    """Why there was no further attempt."""

    PASSED = "passed"
    PLATEAU = "plateau"
    BUDGET = "budget"
    UNGRADED = "ungraded"


class Trials(Value):
    """First attempts: those that were planned, then those that a failure called for."""

    planned: int
    head: list[Attempt]
    base: list[Attempt] = []
    label: Label | None = None

    def __str__(self) -> str:
        head, base = (f"{sum(each.all_passed for each in side)} of {len(side)}" for side in (self.head, self.base))
        return f"{head} trials passed" + (f", and {base} on the base" if self.base else "")


class TaskResult(Value):
    kind: Literal["task"] = "task"
    skill: str
    player: str = ""
    folder: str = ""
    attempts: list[Attempt]  # the trial that stands for all, and its retries
    best: int  # index into attempts
    stop: Stop
    control: Attempt | None = None
    more_controls: list[Attempt] = []
    trials: Trials | None = None  # where there was more than one

    @property
    def firsts(self) -> list[Attempt]:
        """Only the planned trials: the others were drawn because of a failure."""
        return self.trials.head[: self.trials.planned] if self.trials else self.attempts[:1]

    @property
    def controls(self) -> list[Attempt]:
        return [self.control, *self.more_controls] if self.control else []

    @property
    def healed(self) -> bool:
        return self.best > 0 and self.attempts[self.best].all_passed


class CheckResult(Value):
    kind: Literal["check"] = "check"
    grade: Grade
    trials: Trials | None = None


class TriggerResult(Value):
    kind: Literal["trigger"] = "trigger"
    skill: str
    player: str = ""
    expected: bool
    folder: str = ""
    fired: bool | None  # in most runs of the first trial
    grade: Grade
    trials: Trials | None = None


class Observation(Value):
    call: str  # the driver's doing
    returned: str  # the product's

    def __str__(self) -> str:
        return f"> {self.call}\n{self.returned}"


class StepResult(Value):
    kind: Literal["step"] = "step"
    grade: Grade | None = None
    values: dict[str, str] = {}  # for later steps
    observed: list[Observation] = []  # the last ones, shortened
    logs: dict[str, str] = {}  # after a failure, the end of each service's
    folder: str = ""


class TestCounts(Value):
    """What a test run counted."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0
    failing: list[str] = []

    @classmethod
    def sum(cls, tallies: Iterable[Self]) -> Self:
        parts = list(tallies)
        return cls(
            passed=sum(part.passed for part in parts),
            failed=sum(part.failed for part in parts),
            skipped=sum(part.skipped for part in parts),
            failing=[name for part in parts for name in part.failing],
        )

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed, {self.skipped} skipped"


class Annotation(Place):
    """Its file is named from the repository's top, and its line is the head's."""

    is_failure: bool
    title: str
    message: str


class BackstopResult(Value):
    kind: Literal["backstop"] = "backstop"
    command: str = ""
    image: str | None = None
    exit_code: int | None = None
    tests: TestCounts | None = None
    places: dict[str, Place] = {}  # of the failing tests that could be found
    output_tail: str = ""
    log: str = ""  # the whole, in the run folder


Details = TaskResult | CheckResult | TriggerResult | StepResult | BackstopResult


class CaseResult(Value):
    """One line of the log. The field names are Forge's."""

    schema_version: int = 1
    id: str = Field(alias="stepId")
    outcome: Outcome
    reason: str
    surface: str  # its kind, or that of a scenario's step
    intent: str = ""
    file: str | None = None
    line: int | None = None
    result: Details | None = None
    after: list[str] = Field(default=[], alias="dependsOn", exclude_if=lambda ids: not ids)
    blocked_by: list[str] = Field(default=[], alias="blockedBy", exclude_if=lambda ids: not ids)
    trace: str = Field(default="", alias="traceToCsvId", exclude_if=lambda id_: not id_)
    recorded_at: str = Field(default="", alias="recordedAt")
    duration_ms: int = Field(default=0, alias="durationMs")

    @property
    def kind(self) -> str:
        return self.surface if self.surface in get_args(Kind) else "step"

    @property
    def healed(self) -> bool:
        return isinstance(self.result, TaskResult) and self.result.healed

    @property
    def trials(self) -> Trials | None:
        return self.result.trials if isinstance(self.result, TaskResult | CheckResult | TriggerResult) else None

    @property
    def telling_grades(self) -> list[Grade]:
        """Those that its outcome rests on: for a healed task, the ones from before the critique."""
        if isinstance(self.result, TaskResult) and not self.result.healed:
            return self.result.attempts[self.result.best].grades
        return self.first_grades

    @property
    def failures(self) -> list[Grade]:
        return [grade for grade in self.telling_grades if grade.outcome == "fail"]

    @property
    def first_grades(self) -> list[Grade]:
        """Those that no critique has helped."""
        if isinstance(self.result, TaskResult):
            return self.result.attempts[0].grades
        return [grade] if (grade := getattr(self.result, "grade", None)) else []
