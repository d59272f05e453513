"""The chat agent: a model without a sandbox. The skill is its system prompt, and the inputs are in its message."""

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
        self._model = model
        self._config = config

    async def attempt(self, task: AgentTask) -> AgentOutput:
        if sum(found.source.stat().st_size for found in task.inputs) > MAX_INPUT_BYTES:
            raise NoResult(f"the chat agent takes at most {MAX_INPUT_BYTES:,} bytes of input")
        attached = {}
        for found in task.inputs:
            text = as_text(found.source.read_bytes())
            if text is None:
                raise NoResult(f"the chat agent cannot read the binary input {found.path}")
            attached[printable(found.path)] = text
        loop = ToolLoop(self._model, task, self._config)
        request = Request([task.brief(attached)], _system_prompt(task), tools=[LOAD] if task.offered else [])
        hit_turn_limit = await loop.run(request)
        return loop.transcript.into(AgentOutput(), hit_turn_limit=hit_turn_limit)


def _system_prompt(task: AgentTask) -> str:
    if task.offered:
        return prompt("offer", task=task)
    return task.skill.instructions if task.skill else ""
