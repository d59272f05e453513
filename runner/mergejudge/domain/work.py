"""What an agent made, and how it was graded."""

from typing import Literal, Self

from mergejudge.domain.base import Place, Value

Mark = Literal["pass", "fail", "unknown"]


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
    reasoning: str = ""  # kept for the reader, and not graded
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
    crashed: bool = False  # the agent's own program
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
