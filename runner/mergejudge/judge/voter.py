"""What a way of asking a model must give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from mergejudge.domain import Mark
from mergejudge.llm.model import Prompts

prompt = Prompts("mergejudge.judge")


@dataclass(frozen=True)
class Vote:
    outcome: Mark
    evidence: str
    quote: str | None = None


class Voter(Protocol):
    """Made for one piece of work."""

    replies: list[str]  # raw, for the run folder

    async def vote(self, assertions: Sequence[str], ballot: int) -> list[Vote]:
        """One vote per assertion, made without sight of earlier ballots. Raises NoResult."""
