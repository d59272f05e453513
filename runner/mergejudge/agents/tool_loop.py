"""Calls a model in a loop, running its tool calls and sending the user's replies, until it has finished."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from mergejudge.agents.base import AgentTask, require_complete
from mergejudge.agents.transcript import Transcript
from mergejudge.core.config import AgentConfig
from mergejudge.core.errors import NoResult
from mergejudge.llm.model import Model, Request, Tool, ToolCall, ToolResults

LOAD = Tool("load_skill", "Load the instructions of one of the skills on offer.", {"name": "As it is listed."})

Use = Callable[[ToolCall, float], Awaitable[str]]  # the second argument is the seconds that are left
Prepare = Callable[[], Awaitable[object]]


class ToolLoop:
    def __init__(self, model: Model, task: AgentTask, config: AgentConfig) -> None:
        self.transcript = Transcript(task)
        self._model = model
        self._config = config
        self._time_left = config.timeout  # waits for a slot or after a rate limit do not count

    async def run(self, request: Request, use: Use | None = None, prepare: Prepare | None = None) -> bool:
        """Returns whether it hit the turn limit. The count starts again with each message from the user."""
        messages = list(request.messages)
        turns = 0
        transcript = self.transcript
        while turns < self._config.max_turns:
            reply = require_complete(await self._model.complete(replace(request, messages=tuple(messages))))
            transcript.add(reply)
            transcript.tokens += reply.usage.total
            self._time_left -= reply.seconds
            if not reply.tool_calls:
                answer = transcript.answer() if reply.text.strip() else None
                if answer is None:
                    return False
                messages += [reply, answer]
                turns = 0
                continue
            results = {}
            for call in sorted(reply.tool_calls, key=lambda call: call.name != LOAD.name):
                results[id(call)] = call.usage_error(request.tools) or await self._answer(call, use, prepare)
                if transcript.has_triggered:
                    return False
            answers = ToolResults([(call.id, results[id(call)]) for call in reply.tool_calls])
            messages += [reply, answers]
            turns += 1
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
        if self._time_left <= 0 and not self.transcript.has_triggered:
            raise NoResult(f"the agent timed out after {self._config.timeout:g} s", self.transcript.so_far)
        return result
