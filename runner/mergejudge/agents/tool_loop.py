"""The tool loop: a model's turns, its tools' answers, and the user's replies."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from mergejudge.agents.base import AgentTask, finished
from mergejudge.agents.transcript import Transcript
from mergejudge.core.config import AgentConfig
from mergejudge.core.errors import NoResult
from mergejudge.llm.model import Model, Request, Tool, ToolCall, ToolResults

LOAD = Tool("load_skill", "Load the instructions of one of the skills on offer.", {"name": "As it is listed."})

Use = Callable[[ToolCall, float], Awaitable[str]]  # with the seconds that are left
Prepare = Callable[[], Awaitable[object]]


class ToolLoop:
    def __init__(self, model: Model, job: AgentTask, config: AgentConfig) -> None:
        self.transcript = Transcript(job)
        self._model, self._config = model, config
        self._time_left = config.timeout  # waiting for a slot or out a rate limit is not counted

    async def run(self, request: Request, use: Use | None = None, prepare: Prepare | None = None) -> bool:
        """Returns whether it ended at the turn limit, which holds for each of the user's messages."""
        messages, turns, transcript = list(request.messages), 0, self.transcript
        while turns < self._config.max_turns:
            reply = finished(await self._model.complete(replace(request, messages=tuple(messages))))
            transcript.add(reply)
            transcript.tokens += reply.usage.total
            self._time_left -= reply.seconds
            if not reply.tool_calls:
                if not reply.text.strip() or (answer := transcript.answer()) is None:
                    return False
                messages, turns = [*messages, reply, answer], 0
                continue
            results = {}
            for call in sorted(reply.tool_calls, key=lambda call: call.name != LOAD.name):
                results[id(call)] = call.usage_error(request.tools) or await self._answer(call, use, prepare)
                if transcript.is_settled:
                    return False
            answers = ToolResults([(call.id, results[id(call)]) for call in reply.tool_calls])
            messages, turns = [*messages, reply, answers], turns + 1
        return True

    async def _answer(self, call: ToolCall, use: Use | None, prepare: Prepare | None) -> str:
        if call.name == LOAD.name or use is None:
            skill = self.transcript.load(call.arguments["name"])
            return skill.instructions if skill else "There is no such skill."
        if prepare:
            await prepare()
        started = time.monotonic()
        result = await use(call, max(self._time_left, 0))
        self._time_left -= time.monotonic() - started
        if self._time_left <= 0 and not self.transcript.is_settled:
            raise NoResult(f"the agent ran past its {self._config.timeout:g} s", self.transcript.so_far)
        return result
