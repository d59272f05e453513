"""What the kinds build a cost estimate from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mergejudge.core.config import AgentKind
from mergejudge.judge.voting import TWO_OF_THREE
from mergejudge.llm.usage import Usage

# Guesses, which the manual states.
CHARS_A_TOKEN = 4
TOOL_TURNS = 4
TURN_TOKENS = 1_000  # what an agent writes in a turn, and what a turn's tools return
GRADE_TOKENS = 100
OWN_PROMPT_TOKENS = 600


@dataclass(frozen=True)
class PlannedModels:
    agents: Mapping[str, tuple[AgentKind, str]]  # by label
    judges: Sequence[str]
    baseline: bool
    application: str

    def voters(self, votes: int = TWO_OF_THREE.unanimous) -> Sequence[str]:
        """The model of each vote, if all votes agree."""
        is_asked_again = len(self.judges) == 1 and not self.judges[0].startswith("local:")
        return [*self.judges] * (votes if is_asked_again else 1)


@dataclass(frozen=True)
class Conversation:
    """A series of calls to one model. Only the first call is certain to be made."""

    model: str
    prompt_chars: int
    turns: int
    reply_tokens: int

    @property
    def calls(self) -> list[Usage]:
        first = OWN_PROMPT_TOKENS + self.prompt_chars // CHARS_A_TOKEN
        growth = self.reply_tokens + TURN_TOKENS
        return [Usage(input_tokens=first + n * growth, output_tokens=self.reply_tokens) for n in range(self.turns)]


def total_size(files: Iterable[Path]) -> int:
    return sum(file.stat().st_size for file in files)
