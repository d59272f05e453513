"""The built-in agent. Its model is called from the runner, which has the key. Only its tools run in the sandbox."""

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
MAX_COMMAND_BYTES = 100_000  # Linux limits the length of an argument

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
        self._model = model
        self._sandboxes = sandboxes
        self._config = config
        self._env = env

    async def attempt(self, task: AgentTask) -> AgentOutput:
        async with Workspace(self._sandboxes, task, self._env) as workspace:
            system = prompt("builtin", task=task, skills=workspace.skills)
            request = Request([task.brief()], system=system, tools=(*TOOLS, LOAD) if task.offered else TOOLS)
            loop = ToolLoop(self._model, task, self._config)

            async def use(call: ToolCall, time_left: float) -> str:
                result, succeeded = await _use_tool(call, workspace, min(COMMAND_TIMEOUT, time_left))
                target = call.arguments["command" if call.name == "bash" else "path"]
                loop.transcript.use(call.name, target, result, is_a_file=call.name == "read_file" and succeeded)
                return result

            hit_turn_limit = await loop.run(request, use, workspace.open)
            return loop.transcript.into(await workspace.changes(), hit_turn_limit=hit_turn_limit)


async def _use_tool(call: ToolCall, workspace: Workspace, timeout: float) -> tuple[str, bool]:
    """The result to show the model, and whether the tool succeeded."""
    given = {name: encodable(value) for name, value in call.arguments.items() if isinstance(value, str)}
    path = shell_path(given.get("path", ""))
    stdin = b""
    if call.name == "bash":
        command = given["command"]
    elif call.name == "read_file":
        command = f"cat -- {path}"
    else:
        command = f'mkdir -p -- "$(dirname -- {path})" && cat > {path}'
        stdin = given["content"].encode()
    if "\0" in command or len(command.encode()) > MAX_COMMAND_BYTES:
        return "The command is too long or holds a NUL. Put long content in a file with write_file.", False
    done = await workspace.run(command, timeout, stdin)
    output = truncated(done.output)
    if done.exit_code == 0:
        return output or "Done.", True
    return with_exit_status(output, done.exit_code), False


def with_exit_status(output: str, exit_code: int | None) -> str:
    status = "timed out" if exit_code is None else f"exit code {exit_code}"
    return f"{output}\n[{status}]".strip()


def truncated(output: str) -> str:
    if len(output) <= MAX_RESULT_CHARS:
        return output
    half = MAX_RESULT_CHARS // 2
    return f"{output[:half]}\n[the middle is left out: ask for it in parts]\n{output[-half:]}"
