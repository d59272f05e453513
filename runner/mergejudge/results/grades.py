"""The grade of one assertion, and the grades of one attempt."""

from typing import Literal

from mergejudge.core.values import Place, Value

Mark = Literal["pass", "fail", "unknown"]
SPLIT = "The votes did not agree"


class Grade(Value):
    text: str
    outcome: Mark
    evidence: str
    quote: str | None = None
    computed: bool = False
    is_about_loading: bool = False  # it asserts that the skill loads; no control can, so lift ignores it
    votes: list[Mark] = []
    judges: list[str] = []  # the models that voted for the outcome
    dissent: list[str] = []  # a panel's other votes
    place: Place | None = None  # what a check's judge cited
    line: int | None = None

    @property
    def is_split(self) -> bool:
        """Whether it has no outcome only because the votes disagree."""
        return self.outcome == "unknown" and self.evidence.startswith(SPLIT) and set(self.votes) == {"pass", "fail"}


class Attempt(Value):
    number: int = 1
    grades: list[Grade] = []
    critique: list[str] = []  # what this attempt was told about the one before
    error: str | None = None  # why it was not run, or not fully graded
    blocked: bool = False
    crashed: bool = False  # the agent's program crashed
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
        if self.failures:
            return "fail"
        return "pass" if self.graded else "unknown"

    @property
    def score(self) -> str:
        if not self.grades:
            return "not graded"
        unknown = len(self.grades) - self.passed - len(self.failures)
        return f"{self.passed}/{len(self.grades)} passed" + (f", {unknown} unknown" if unknown else "")
