"""Turns votes into grades. A single judge votes until the lead is clear, and the judges of a panel vote once each."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from mergejudge.core.errors import NoResult
from mergejudge.core.text import shorten
from mergejudge.judge.plain import PlainVoter
from mergejudge.judge.structured import StructuredVoter
from mergejudge.judge.voter import JudgeInput, ToolUse, Vote, Voter
from mergejudge.judge.voting import ONE_VOTE, TWO_OF_THREE, Voting
from mergejudge.llm.model import Model
from mergejudge.results.grades import SPLIT, Grade, Mark

MAX_EVIDENCE = 1_500
_DECISIVE: tuple[Mark, ...] = ("pass", "fail")
_Votes = list[tuple[str, Vote]]  # each with the name of the model that gave it


@dataclass
class Grading:
    """The grades for one input, and what the judges replied and looked at."""

    grades: list[Grade]
    error: NoResult | None = None
    replies: list[str] = field(default_factory=list)
    tool_uses: list[list[ToolUse]] = field(default_factory=list)


@dataclass(frozen=True)
class JudgePanel:
    models: Sequence[Model]
    quorum: Literal["majority", "all"] = "majority"
    voting: Voting = TWO_OF_THREE  # for a single judge

    @property
    def name(self) -> str:
        names = ", ".join(model.name for model in self.models)
        return f"{names} ({self.quorum})" if self._is_panel else names

    @property
    def needed(self) -> int:
        """How many votes must agree. It counts the whole panel, so that an outage cannot lower it."""
        return len(self.models) if self.quorum == "all" else len(self.models) // 2 + 1

    @property
    def outage(self) -> str | None:
        outages = [model.outage for model in self.models if model.outage]
        return outages[0] if len(self.models) - len(outages) < self.needed else None

    async def decide(self, judge_input: JudgeInput, assertions: Sequence[str]) -> Grading:
        voters = [(PlainVoter if model.small else StructuredVoter)(model, judge_input) for model in self.models]
        votes: dict[str, _Votes] = {text: [] for text in assertions}
        if self._is_panel:
            errors = await self._poll_panel(voters, votes)
        else:
            errors = await self._poll_one(voters[0], votes)
        grades = [self._grade(text, each, errors) for text, each in votes.items()]
        error = errors[0] if errors and any(grade.outcome == "unknown" for grade in grades) else None
        replies = [reply for voter in voters for reply in voter.replies]
        return Grading(grades, error, replies, [uses for voter in voters for uses in voter.tool_uses if uses])

    @property
    def _is_panel(self) -> bool:
        return len(self.models) > 1

    async def _poll_one(self, voter: Voter, votes: dict[str, _Votes]) -> list[NoResult]:
        while undecided := [text for text, each in votes.items() if self._decision(each) is None]:
            try:
                new_votes = await voter.vote(undecided)
            except NoResult as error:
                return [error]
            for text, vote in zip(undecided, new_votes, strict=True):
                votes[text].append((self.models[0].name, vote))
        return []

    async def _poll_panel(self, voters: Sequence[Voter], votes: dict[str, _Votes]) -> list[NoResult]:
        errors = []

        async def ask(voter: Voter) -> list[Vote]:
            try:
                return await voter.vote(list(votes))
            except NoResult as error:
                errors.append(error)
                return [Vote("unknown", f"No vote: {error}.")] * len(votes)

        by_model = await asyncio.gather(*map(ask, voters))
        for model, new_votes in zip(self.models, by_model, strict=True):
            for text, vote in zip(votes, new_votes, strict=True):
                votes[text].append((model.name, vote))
        return errors

    def _decision(self, named_votes: _Votes) -> Vote | None:
        """The deciding vote, or None if another is needed."""
        votes = [vote for _, vote in named_votes]
        marks = [vote.outcome for vote in votes]
        outcome = self._outcome(marks)
        if outcome is None:
            return None
        if outcome == "unknown" and (self._is_panel or {"pass", "fail"} <= set(marks)):
            return Vote("unknown", f"{SPLIT}: {', '.join(marks)}.")
        return max((vote for vote in votes if vote.outcome == outcome), key=lambda vote: bool(vote.quote))

    def _outcome(self, marks: list[Mark]) -> Mark | None:
        if self._is_panel:
            return next((mark for mark in _DECISIVE if marks.count(mark) >= self.needed), "unknown")
        # A small model always gives the same answer to the same question.
        return (ONE_VOTE if self.models[0].small else self.voting).outcome(marks)

    def _grade(self, text: str, votes: _Votes, errors: list[NoResult]) -> Grade:
        decision = self._decision(votes) or Vote("unknown", f"Not graded: {errors[0]}.")
        dissent = [
            shorten(f"{name}: {vote.outcome}. {vote.evidence}", 500)
            for name, vote in votes
            if vote.outcome != decision.outcome or decision.outcome == "unknown"
        ]
        return Grade(
            text=text,
            outcome=decision.outcome,
            evidence=shorten(decision.evidence, MAX_EVIDENCE),
            quote=decision.quote and shorten(decision.quote, MAX_EVIDENCE),
            place=decision.place,
            votes=[vote.outcome for _, vote in votes],
            judges=list(dict.fromkeys(name for name, vote in votes if vote.outcome == decision.outcome)),
            dissent=dissent if self._is_panel else [],
        )
