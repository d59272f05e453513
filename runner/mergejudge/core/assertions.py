"""An assertion about an agent's output, and the matcher that decides it where no judge is needed."""

from typing import Literal

from mergejudge.core.values import Value

MatcherTest = Literal["exists", "folder", "text", "json", "finished", "time", "tool", "skill"]


class Matcher(Value):
    test: MatcherTest
    path: str = ""  # a glob in the workspace; with none it is about the reply
    operands: list[str] = []  # patterns, or the names of tools or skills
    any_will_do: bool = False
    negated: bool = False  # none may be found
    whole: bool = False  # about the agent's last message, not all that it said
    written_only: bool = False  # an input that is unchanged does not count
    other_operands: list[str] = []  # a second reading, which must give the same result
    doubt: str = ""  # names the two readings
    limit_ms: int = 0


class Assertion(Value):
    text: str
    line: int | None = None
    matcher: Matcher | None = None
    context: str = ""  # its other fields, for the judge

    @property
    def asked(self) -> str:
        return f"{self.text} (Its author adds: {self.context})" if self.context else self.text
