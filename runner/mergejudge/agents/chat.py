"""A model alone, with no sandbox. The skill is the system prompt, and the inputs are in the message."""

from mergejudge.agents.base import AgentTask, prompt
from mergejudge.agents.tool_loop import LOAD, ToolLoop
from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.config import AgentConfig
from mergejudge.core.errors import NoResult
from mergejudge.core.text import as_text, printable
from mergejudge.llm.model import Model, Request
from mergejudge.skills.tools import SKILL

MAX_INPUT_BYTES = 400_000


class ChatAgent:
    writes_files = False

    def __init__(self, model: Model, config: AgentConfig) -> None:
        self.name = f"chat on {model.name}"
        self.identity = model.identity and ["chat", model.identity, config.max_turns]
        self.tools = frozenset([] if model.small else [SKILL])
        self._model, self._config = model, config

    async def attempt(self, job: AgentTask) -> AgentOutput:
        if sum(found.source.stat().st_size for found in job.inputs) > MAX_INPUT_BYTES:
            raise NoResult(f"the chat agent takes at most {MAX_INPUT_BYTES:,} bytes of input")
        attached = {}
        for found in job.inputs:
            if (text := as_text(found.source.read_bytes())) is None:
                raise NoResult(f"the chat agent cannot read the binary input {found.path}")
            attached[printable(found.path)] = text
        system = prompt("offer", job=job) if job.offered else job.skill.instructions if job.skill else ""
        talk = ToolLoop(self._model, job, self._config)
        hit_turn_limit = await talk.run(Request([job.brief(attached)], system, tools=[LOAD] if job.offered else []))
        return talk.transcript.into(AgentOutput(), hit_turn_limit=hit_turn_limit)
