"""What an agent is given. A Job holds no assertion and no expected output, so no agent can see them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.config import SandboxConfig
from mergejudge.core.errors import NoResult
from mergejudge.core.inputs import Input
from mergejudge.core.masking import Mask
from mergejudge.core.text import as_text, printable
from mergejudge.llm.model import Prompts, Reply
from mergejudge.skills.skill import Skill

prompt = Prompts("mergejudge.agents")

MAX_LISTED_INPUTS = 200
PREVIOUS_CHARS = 30_000


@dataclass(frozen=True)
class AgentTask:
    prompt: str
    inputs: list[Input]
    skill: Skill | None  # None: the control
    sandbox: SandboxConfig
    mask: Mask
    offered: list[Skill] = field(default_factory=list)  # the agent chooses among them, and is given none
    watched: frozenset[str] = frozenset()  # the job ends when one of these is loaded
    replies: list[str] = field(default_factory=list)
    auto_reply: str | None = None
    previous: AgentOutput | None = None
    critique: list[str] = field(default_factory=list)
    lists_inputs: bool = True
    ignores: Callable[[str], bool] | None = None  # new files that are by-products

    @property
    def installed(self) -> list[Skill]:
        return self.offered or ([self.skill] if self.skill else [])

    def brief(self, attached: dict[str, str] | None = None) -> str:
        """The task as one message. Small models follow a critique here, but not one sent as a later turn."""
        paths = [] if attached or not self.lists_inputs else [printable(found.path) for found in self.inputs]
        return prompt(
            "task",
            job=self,
            attached=attached or {},
            paths=paths[:MAX_LISTED_INPUTS],
            unlisted=len(paths[MAX_LISTED_INPUTS:]),
            previous=self._previous_parts(),
        )

    def _previous_parts(self) -> dict[str, str]:
        if self.previous is None:
            return {}
        parts = {"reply": self.previous.said} if self.previous.said.strip() else {}
        parts |= {f"file {name}": as_text(content) or "" for name, content in self.previous.files.items()}
        room = PREVIOUS_CHARS
        for name, text in parts.items():
            if len(text) > room:
                parts[name] = f"{text[:room]}\n[{len(text) - room:,} more characters]"
            room = max(0, room - len(text))
        return parts


class Agent(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> object:
        """All about it that can change its work, as a JSON value. None: it can do none."""

    @property
    def writes_files(self) -> bool: ...

    @property
    def tools(self) -> frozenset[str] | None:
        """Those whose use shows in its work. None: nothing is known about them."""

    async def attempt(self, job: AgentTask) -> AgentOutput:
        """Raises NoResult when the agent, not its work, is at fault."""


def finished(reply: Reply) -> Reply:
    """A refusal or our own token limit says nothing about the skill."""
    if reply.stop != "done":
        raise NoResult(f"the agent's reply was {reply.stop}", reply.text)
    return reply
