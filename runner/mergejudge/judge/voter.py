"""What a way of asking a model must give, and what it is given."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from pydantic import StrictInt, StrictStr, field_validator

from mergejudge.core.text import encodable, fingerprint
from mergejudge.core.values import Place, Value
from mergejudge.llm.model import Attachment, Prompts, Tool, ToolCall
from mergejudge.results.grades import Mark

prompt = Prompts("mergejudge.judge")


@dataclass(frozen=True)
class Vote:
    outcome: Mark
    evidence: str
    quote: str | None = None
    place: Place | None = None


class Result(Value):
    """One entry of a judge's reply, not yet believed."""

    id: StrictInt
    quote: StrictStr | None = None
    file: StrictStr | None = None
    line: int | None = None
    evidence: StrictStr
    outcome: Mark

    @field_validator("quote", "file", "evidence", mode="before")
    @classmethod
    def _clean(cls, text: object) -> object:
        return encodable(text).strip() if isinstance(text, str) else text

    @field_validator("outcome", mode="before")
    @classmethod
    def _in_any_case(cls, outcome: object) -> object:
        return outcome.strip().lower() if isinstance(outcome, str) else outcome


class Look(Value):
    """One use of a tool by a judge, and the fingerprint of what it showed."""

    tool: str
    arguments: str  # JSON
    seen: str

    @classmethod
    def take(cls, reading: "Reading", call: ToolCall) -> tuple["Look", str]:
        opened = len(reading.attachments)
        answer = reading.answer(call)
        seen = fingerprint([answer, [each.base64 for each in reading.attachments[opened:]]])
        return cls(tool=encodable(str(call.name)), arguments=json.dumps(call.arguments), seen=seen), answer

    def is_unchanged(self, reading: "Reading") -> bool:
        return self.take(reading, ToolCall("", self.tool, json.loads(self.arguments)))[0].seen == self.seen


class Fault(Exception):
    """A reply, or one result in it, cannot be used."""


class Reading(Protocol):
    """One vote's use of the tools."""

    @property
    def tools(self) -> Sequence[Tool]: ...

    attachments: list[Attachment]  # what its tools have opened so far

    def answer(self, call: ToolCall) -> str: ...

    def vote(self, result: Result) -> Vote:
        """Raises Fault where the result claims what was not seen."""


class JudgeInput(Protocol):
    """What is judged: a piece of work, or a repository."""

    cites: bool  # whether results name a file and a line
    max_turns: int
    attachments: list[Attachment]

    def question(self, assertions: Sequence[str], faults: Collection[str]) -> str: ...

    def reading(self) -> Reading: ...

    def plain_text(self) -> str:
        """All of it, for a judge with no tools and no eyes. Raises NoResult."""


class Voter(Protocol):
    """Made for one exhibit."""

    replies: list[str]  # raw, for the run folder
    looks: list[list[Look]]  # for each reading

    async def vote(self, assertions: Sequence[str], ballot: int) -> list[Vote]:
        """One vote per assertion, made without sight of earlier ballots. Raises NoResult."""
