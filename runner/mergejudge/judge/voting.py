"""When a single judge has voted often enough. A pass needs exactly as many votes as a failure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from mergejudge.results.grades import Mark

MAX_UNKNOWN = 2


@dataclass(frozen=True)
class Voting:
    unanimous: int  # this many votes decide, if none is against them
    lead: int  # otherwise one side needs this many votes more than the other
    most: int

    def with_at_least(self, votes: int) -> Self:
        more = max(0, votes - self.unanimous)
        return type(self)(self.unanimous + more, max(self.lead, votes), self.most + more)

    def outcome(self, votes: Sequence[Mark]) -> Mark | None:
        """None while another vote can still settle it."""
        fewer, more = sorted([votes.count("pass"), votes.count("fail")])
        missing = self.lead - (more - fewer) if fewer else self.unanimous - more
        if missing <= 0:
            return "pass" if votes.count("pass") == more else "fail"
        return "unknown" if len(votes) + missing > self.most or votes.count("unknown") >= MAX_UNKNOWN else None


ONE_VOTE = Voting(unanimous=1, lead=1, most=1)
TWO_OF_THREE = Voting(unanimous=2, lead=1, most=3)
# A check has no trials that could make up for a wrong grade, so a split vote needs a clear lead.
FOR_CHECKS = Voting(unanimous=2, lead=5, most=13)
