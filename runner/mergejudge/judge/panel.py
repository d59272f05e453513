"""Who decides: one judge whose doubtful votes are confirmed, or a panel that votes once each."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from mergejudge.core.errors import NoResult
from mergejudge.core.text import shorten
from mergejudge.judge.plain import PlainVoter
from mergejudge.judge.structured import StructuredVoter
from mergejudge.judge.voter import JudgeInput, Look, Vote, Voter
from mergejudge.llm.model import Model
from mergejudge.results.grades import Grade, Mark

MAX_EVIDENCE = 1_500
_DECISIVE: tuple[Mark, ...] = ("pass", "fail")
_Cast = list[tuple[str, Vote]]  # with the model that cast it


@dataclass
class Grading:
    grades: list[Grade]
    error: NoResult | None = None
    replies: list[str] = field(default_factory=list)
    looks: list[list[Look]] = field(default_factory=list)


@dataclass(frozen=True)
class JudgePanel:
    models: Sequence[Model]
    quorum: Literal["majority", "all"] = "majority"

    @property
    def name(self) -> str:
        names = ", ".join(model.name for model in self.models)
        return f"{names} ({self.quorum})" if self.models[1:] else names

    @property
    def needed(self) -> int:
        """Of the whole panel, so that an outage cannot shrink it."""
        return len(self.models) if self.quorum == "all" else len(self.models) // 2 + 1

    @property
    def outage(self) -> str | None:
        outages = [model.outage for model in self.models if model.outage]
        return outages[0] if len(self.models) - len(outages) < self.needed else None

    async def decide(self, judge_input: JudgeInput, assertions: Sequence[str]) -> Grading:
        voters = [(PlainVoter if model.small else StructuredVoter)(model, judge_input) for model in self.models]
        cast: dict[str, _Cast] = {text: [] for text in assertions}
        troubles = await (self._poll_panel(voters, cast) if voters[1:] else self._poll_one(voters[0], cast))
        grades = [self._grade(text, votes, troubles) for text, votes in cast.items()]
        error = troubles[0] if troubles and any(grade.outcome == "unknown" for grade in grades) else None
        replies = [reply for voter in voters for reply in voter.replies]
        return Grading(grades, error, replies, [looks for voter in voters for looks in voter.looks if looks])

    async def _poll_one(self, voter: Voter, cast: dict[str, _Cast]) -> list[NoResult]:
        for ballot in range(3):
            if undecided := [text for text, votes in cast.items() if self._decision(votes) is None]:
                try:
                    for text, vote in zip(undecided, await voter.vote(undecided, ballot), strict=True):
                        cast[text].append((self.models[0].name, vote))
                except NoResult as error:
                    return [error]
        return []

    async def _poll_panel(self, voters: Sequence[Voter], cast: dict[str, _Cast]) -> list[NoResult]:
        troubles = []

        async def ask(seat: int) -> list[Vote]:
            try:
                return await voters[seat].vote(list(cast), seat % 3)
            except NoResult as error:
                troubles.append(error)
                return [Vote("unknown", f"No vote: {error}.")] * len(cast)

        for model, votes in zip(self.models, await asyncio.gather(*map(ask, range(len(voters)))), strict=True):
            for text, vote in zip(cast, votes, strict=True):
                cast[text].append((model.name, vote))
        return troubles

    def _decision(self, cast: _Cast) -> Vote | None:
        """A lone judge's quoted pass stands. Its failure, or its pass with no quote, needs two votes of three."""
        votes, is_panel = [vote for _, vote in cast], len(self.models) > 1
        if (
            not is_panel
            and votes
            and (votes[0].outcome == "unknown" or (votes[0].outcome == "pass" and votes[0].quote))
        ):
            return votes[0]
        for outcome in _DECISIVE:
            agreeing = [vote for vote in votes if vote.outcome == outcome]
            if len(agreeing) >= (self.needed if is_panel else 2):
                return next((vote for vote in agreeing if vote.quote), agreeing[0])
        split = ", ".join(vote.outcome for vote in votes)
        return Vote("unknown", f"The votes did not agree: {split}.") if is_panel or len(votes) == 3 else None

    def _grade(self, text: str, cast: _Cast, troubles: list[NoResult]) -> Grade:
        vote = self._decision(cast) or Vote("unknown", f"Not graded: {troubles[0]}.")
        against = [(name, each) for name, each in cast if each.outcome != vote.outcome or vote.outcome == "unknown"]
        return Grade(
            text=text,
            outcome=vote.outcome,
            evidence=shorten(vote.evidence, MAX_EVIDENCE),
            quote=vote.quote and shorten(vote.quote, MAX_EVIDENCE),
            place=vote.place,
            votes=[each.outcome for _, each in cast],
            judges=list(dict.fromkeys(name for name, each in cast if each.outcome == vote.outcome)),
            dissent=[
                shorten(f"{name}: {each.outcome}. {each.evidence}", 500) for name, each in against if self.models[1:]
            ],
        )
