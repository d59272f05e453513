"""The types that every layer shares."""

import re
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field

Kind = Literal["task", "trigger", "check", "step", "backstop", "scope"]
Mark = Literal["pass", "fail", "unknown"]
MatcherTest = Literal["exists", "folder", "text", "json", "finished", "tool", "skill"]


class Value(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        validate_by_name=True,
        serialize_by_alias=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
        defer_build=True,
    )


class Colour(StrEnum):
    GREEN = "GREEN"
    YELLOW = "YELLOW"
    RED = "RED"


class Outcome(StrEnum):
    PASS = "PASS"
    FAIL = "FAIL"
    BLOCKED = "BLOCKED_DEPENDENCY"
    GAP = "CONTEXT_GAP"
    TOLERATED = "TOLERATED"

    @property
    def counts_as_passed(self) -> bool:
        return self in (Outcome.PASS, Outcome.TOLERATED)


class Label(StrEnum):
    """What further trials showed about a failure."""

    REGRESSION = "regression"
    NEW = "new and failing"
    PRE_EXISTING = "pre-existing"
    FLAKY = "flaky"


class Healed(StrEnum):
    """What a case that passed only after a critique counts as."""

    YELLOW = "yellow"
    GREEN = "green"
    RED = "red"


class FromPull(StrEnum):
    """What checks that are derived from a pull request's description may do."""

    OFF = "off"
    ADVISE = "advise"
    GATE = "gate"


class FailOn(StrEnum):
    YELLOW = "yellow"
    RED = "red"
    NEVER = "never"


class Problem(Value):
    """A user's mistake: where, what, and the mend."""

    file: str | None = None
    line: int | None = None
    cause: str
    mend: str

    @property
    def message(self) -> str:
        return f"{self.cause}. {self.mend}."

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return f"{place}: {self.message}" if place else self.message


class UserError(Exception):
    def __init__(self, cause: str, mend: str, file: str | None = None, line: int | None = None) -> None:
        self.problem = Problem(file=file, line=line, cause=cause, mend=mend)
        super().__init__(str(self.problem))


def disk_fault(error: BaseException) -> Problem | None:
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(disk_fault, error.exceptions)), None)
    mend = "This is no fault of the change: see to the disk, then run again"
    return (
        Problem(cause=f"A file could not be read or written ({error})", mend=mend)
        if isinstance(error, OSError)
        else None
    )


class NoResult(Exception):
    """Something gave no result, through no proven fault of the work. Never a pass, never a failure."""

    outcome = Outcome.GAP

    def __init__(self, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.output = output


class Blocked(NoResult):
    """A key, model, engine, image or tool was not to be had."""

    outcome = Outcome.BLOCKED


class Place(Value):
    file: str
    line: int


class Matcher(Value):
    test: MatcherTest
    path: str = ""  # a glob in the workspace; with none it is about the reply
    operands: list[str] = []  # patterns, or the names of tools or skills
    any_will_do: bool = False
    negated: bool = False  # none may be found
    whole: bool = False  # about the agent's last message, not all that it said
    written_only: bool = False  # a plain path, and an input that is unchanged does not count


class Assertion(Value):
    text: str
    line: int | None = None
    matcher: Matcher | None = None
    context: str = ""  # its other fields, for the judge

    @property
    def asked(self) -> str:
        return f"{self.text} (Its author adds: {self.context})" if self.context else self.text


class Skill(Value):
    name: str
    title: str = ""  # the name in its header
    description: str = ""
    needs: list[str] = []  # tools that no sandbox brings by itself
    instructions: str
    files: dict[str, Path]  # what an agent may see: never the evals. Those that it links to start with ../

    @property
    def folder_name(self) -> str:
        return self.name.rpartition("/")[2]


class Input(Value):
    path: str  # in the workspace
    source: Path
    origin: str | None = None  # in the repository, unless the case holds the content itself
    from_skill: bool = False  # such a file stays out of the control

    @property
    def is_the_skill(self) -> bool:
        """Under test itself, where other inputs are part of the bar."""
        return self.from_skill and re.search(r"(?i)(^|/)(skill\.md$|scripts/|references/)", self.path) is not None


class Check(Value):
    """An outcome check's own fields. Its description is its case's assertion, and its instructions are the prompt."""

    tags: list[str] = []
    targets: list[str] = []
    script: bytes | None = None  # Python
    script_path: str | None = None
    command: str | None = None  # a shell line
    digest: str = ""  # as eval-banana computes it

    @property
    def is_judged(self) -> bool:
        return self.script is None and self.command is None


class Action(Value):
    """A scenario step's own fields. Its intent is its case's prompt."""

    surface: str
    after: list[str] = []  # ids
    trace: str = ""


class Case(Value):
    id: str
    kind: Kind = "task"
    file: str | None = None
    line: int | None = None
    group: str = ""  # its skill's name, or its file's
    home: str | None = None  # its skill's folder, or its file if it has no skill
    skill: Skill | None = None
    offered: list[Skill] = []  # where the agent must choose by itself
    player: str = ""  # which of several agents
    prompt: str = ""
    replies: list[str] = []  # the user's later messages
    expected_output: str = ""
    assertions: list[Assertion] = []
    inputs: list[Input] = []
    notes: list[str] = []  # a person's, for the judge
    check: Check | None = None
    action: Action | None = None
    repeat: int = 0  # how many earlier cases of its skill ask the same
    gap: str | None = None  # why the case cannot run
    written: str = ""  # its entry in the file, kept where that was not understood

    @property
    def shared_id(self) -> str:
        """The same for all agents."""
        return self.id.removesuffix(f"@{self.player}") if self.player else self.id

    @property
    def own_id(self) -> str:
        return self.shared_id.removeprefix(f"{self.group}/")

    @property
    def is_an_agents(self) -> bool:
        return self.kind in ("task", "trigger")

    @property
    def is_scripted(self) -> bool:
        return self.check is not None and not self.check.is_judged


class Usage(Value):
    input_tokens: int = 0  # includes the cached ones
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Self) -> "Usage":
        return Usage(**{name: count + getattr(other, name) for name, count in self})


class Exchange(Value):
    said: str  # by the agent
    answer: str


class Work(Value):
    """What an agent left behind. All of it is untrusted."""

    earlier: list[Exchange] = []
    reply: str = ""  # to the user's last message
    last_message: str = ""  # the end of the reply, after the last tool call
    files: dict[str, bytes] = {}  # written or changed
    folders: frozenset[str] = frozenset()
    left_out: dict[str, str] = {}  # path -> why it was not collected
    deleted: list[str] = []
    executable: frozenset[str] = frozenset()  # among the files
    links: list[str] = []  # made or changed
    tool_calls: str = ""
    tools: frozenset[str] = frozenset()
    loaded: frozenset[str] = frozenset()  # of the skills on offer
    tokens: int = 0
    duration_ms: int = 0
    hit_turn_limit: bool = False
    image: str | None = None  # the very one that its commands ran in

    @property
    def said(self) -> str:
        return "\n\n".join([*(each.said for each in self.earlier), self.reply])

    @property
    def empty(self) -> bool:
        return not self.said.strip() and not any(content.strip() for content in self.files.values())


class Grade(Value):
    text: str
    outcome: Mark
    evidence: str
    quote: str | None = None
    computed: bool = False
    is_about_loading: bool = False  # which no control can do, so it is no part of lift
    votes: list[Mark] = []
    judges: list[str] = []  # the models that voted for the outcome
    dissent: list[str] = []  # a panel's other votes
    place: Place | None = None  # what a check's judge cited
    line: int | None = None


class Attempt(Value):
    number: int = 1
    grades: list[Grade] = []
    critique: list[str] = []  # what this attempt was told about the one before
    error: str | None = None  # why it was not run or graded in full
    blocked: bool = False
    hit_turn_limit: bool = False
    excerpt: str = ""
    folder: str = ""  # in the run folder
    tokens: int = 0
    duration_ms: int = 0

    @property
    def passed(self) -> int:
        return sum(grade.outcome == "pass" for grade in self.grades)

    @property
    def failures(self) -> list[Grade]:
        return [grade for grade in self.grades if grade.outcome == "fail"]

    @property
    def graded(self) -> bool:
        """Every assertion got a pass or a fail."""
        return bool(self.grades) and all(grade.outcome != "unknown" for grade in self.grades)

    @property
    def all_passed(self) -> bool:
        return self.graded and not self.failures

    @property
    def mark(self) -> Mark:
        return "fail" if self.failures else "pass" if self.graded else "unknown"

    @property
    def score(self) -> str:
        if not self.grades:
            return "not graded"
        unknown = len(self.grades) - self.passed - len(self.failures)
        return f"{self.passed}/{len(self.grades)} passed" + (f", {unknown} unknown" if unknown else "")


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


class StepResult(Value):
    kind: Literal["step"] = "step"
    grade: Grade | None = None
    values: dict[str, str] = {}  # for later steps
    observed: list[Observation] = []  # the last ones, shortened
    logs: dict[str, str] = {}  # after a failure, the end of each service's
    folder: str = ""


class Tally(Value):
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
    tests: Tally | None = None
    places: dict[str, Place] = {}  # of the failing tests that could be found
    output_tail: str = ""
    log: str = ""  # the whole, in the run folder


class Step(Value):
    """One line of the log. The field names are Forge's."""

    schema_version: int = 1
    id: str = Field(alias="stepId")
    outcome: Outcome
    reason: str
    surface: str  # its kind, or that of a scenario's step
    intent: str = ""
    file: str | None = None
    line: int | None = None
    result: TaskResult | CheckResult | TriggerResult | StepResult | BackstopResult | None = None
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
    def first_grades(self) -> list[Grade]:
        """Those that no critique has helped."""
        if isinstance(self.result, TaskResult):
            return self.result.attempts[0].grades
        return [grade] if (grade := getattr(self.result, "grade", None)) else []
