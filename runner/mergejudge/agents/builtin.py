"""Our own agent. It runs here, with the key; only its tools run in the sandbox."""

import re
from collections.abc import Mapping

from mergejudge.agents.base import AgentTask, prompt
from mergejudge.agents.tool_loop import LOAD, ToolLoop
from mergejudge.agents.workspace import Workspace, shell_path
from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.config import AgentConfig
from mergejudge.core.text import encodable
from mergejudge.llm.model import Model, Request, Tool, ToolCall
from mergejudge.sandbox.provider import Sandboxes
from mergejudge.skills.tools import SKILL

COMMAND_TIMEOUT = 120
MAX_RESULT_CHARS = 30_000
MAX_COMMAND_BYTES = 100_000  # Linux takes no longer argument

_PATH = "Relative to the working directory, or starting with ~/ or /."
TOOLS = (
    Tool("bash", f"Run a command in the working directory, for up to {COMMAND_TIMEOUT} s.", {"command": "The script."}),
    Tool("read_file", "Read a text file.", {"path": _PATH}),
    Tool("write_file", "Write a text file, making its folders.", {"path": _PATH, "content": "The whole content."}),
)


class BuiltinAgent:
    writes_files = True
    tools = frozenset({"bash", "read", "write", SKILL})

    def __init__(self, model: Model, sandboxes: Sandboxes, config: AgentConfig, env: Mapping[str, str]) -> None:
        self.name = f"builtin on {model.name}"
        self.identity = model.identity and ["builtin", model.identity, config.max_turns, config.timeout]
        self._model, self._sandboxes, self._config, self._env = model, sandboxes, config, env

    async def attempt(self, job: AgentTask) -> AgentOutput:
        async with Workspace(self._sandboxes, job, self._env) as workspace:
            system = prompt("builtin", job=job, skills=workspace.skills)
            request = Request([job.brief()], system=system, tools=(*TOOLS, LOAD) if job.offered else TOOLS)
            talk = ToolLoop(self._model, job, self._config)

            async def use(call: ToolCall, time_left: float) -> str:
                result = await _use_tool(call, workspace, min(COMMAND_TIMEOUT, time_left))
                target = call.arguments["command" if call.name == "bash" else "path"]
                has_failed = re.search(r"\[(timed out|exit code \d+)\]$", result)
                talk.transcript.use(call.name, target, result, is_a_file=call.name == "read_file" and not has_failed)
                return result

            hit_turn_limit = await talk.run(request, use, workspace.open)
            return talk.transcript.into(await workspace.changes(), hit_turn_limit=hit_turn_limit)


async def _use_tool(call: ToolCall, workspace: Workspace, timeout: float) -> str:
    given = {name: encodable(value) for name, value in call.arguments.items() if isinstance(value, str)}
    path, stdin = shell_path(given.get("path", "")), b""
    if call.name == "bash":
        command = given["command"]
    elif call.name == "read_file":
        command = f"cat -- {path}"
    else:
        command, stdin = f'mkdir -p -- "$(dirname -- {path})" && cat > {path}', given["content"].encode()
    if "\0" in command or len(command.encode()) > MAX_COMMAND_BYTES:
        return "The command is too long or holds a NUL. Put long content in a file with write_file."
    done = await workspace.run(command, timeout, stdin)
    output = as_result(done.output)
    if done.exit_code == 0:
        return output or "Done."
    return with_ending(output, done.exit_code)


def with_ending(output: str, exit_code: int | None) -> str:
    return f"{output}\n[{'timed out' if exit_code is None else f'exit code {exit_code}'}]".strip()


def as_result(output: str) -> str:
    half = MAX_RESULT_CHARS // 2
    is_long = len(output) > MAX_RESULT_CHARS
    return f"{output[:half]}\n[the middle is left out: ask for it in parts]\n{output[-half:]}" if is_long else output
