"""An assertion about an agent's output, and the matcher that decides it where no judge is needed."""

from typing import Literal

from mergejudge.core.values import Value

MatcherTest = Literal["exists", "folder", "text", "json", "finished", "time", "tool", "skill"]


class Matcher(Value):
    test: MatcherTest
    path: str = ""  # a glob in the workspace; if empty, the test applies to the reply
    operands: list[str] = []  # patterns, or the names of tools or skills
    any_will_do: bool = False  # one matching operand is enough
    negated: bool = False  # no operand may match
    whole: bool = False  # tests the agent's last message alone, not everything it said
    written_only: bool = False  # an unchanged input file does not count
    other_operands: list[str] = []  # a second reading of ambiguous operands, which must give the same result
    doubt: str = ""  # describes the two readings, for when their results differ
    limit_ms: int = 0


class Assertion(Value):
    text: str
    line: int | None = None
    matcher: Matcher | None = None
    context: str = ""  # the assertion's other fields, which the judge is shown

    @property
    def asked(self) -> str:
        """The assertion as the judge sees it."""
        return f"{self.text} (Its author adds: {self.context})" if self.context else self.text
