"""The tool loop. It runs here, with the key; only its tools run in the sandbox."""

import time
from collections.abc import Callable, Mapping
from functools import cache, partial

from mergejudge.agents.base import Job, finished, prompt
from mergejudge.agents.workspace import Workspace, shell_path
from mergejudge.config import AgentConfig
from mergejudge.domain import NoResult, Skill, Work
from mergejudge.llm.model import Message, Model, Request, Tool, ToolCall, ToolResults
from mergejudge.sandbox.base import Sandboxes
from mergejudge.text import as_text, encodable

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

    def __init__(self, model: Model, sandboxes: Sandboxes, config: AgentConfig, env: Mapping[str, str]) -> None:
        self.name = f"builtin on {model.name}"
        self.identity = model.identity and ["builtin", model.identity, config.max_turns, config.timeout]
        self._model, self._sandboxes, self._config, self._env = model, sandboxes, config, env

    async def attempt(self, job: Job) -> Work:
        async with Workspace(self._sandboxes, job, self._env) as workspace:
            system = prompt("builtin", job=job, skill_dir=workspace.skill_dir)
            messages: list[Message] = [job.brief()]
            skill_lines = cache(partial(_lines_of, job.skill))  # read once, and only if a tool is used
            said, transcript = list[str](), list[str]()
            tokens, time_left = 0, self._config.timeout  # waiting for a slot or out a rate limit is not counted
            for _ in range(self._config.max_turns):
                reply = finished(await self._model.complete(Request(tuple(messages), system=system, tools=TOOLS)))
                said += [reply.text] if reply.text.strip() else []
                tokens, time_left = tokens + reply.usage.total, time_left - reply.seconds
                if not reply.tool_calls:
                    break
                await workspace.open()
                results = []
                for call in reply.tool_calls:
                    started = time.monotonic()
                    result = await _use_tool(call, workspace, min(COMMAND_TIMEOUT, max(time_left, 0)))
                    results.append((call.id, result))
                    transcript.append(_record(call, result, skill_lines))
                    if (time_left := time_left - (time.monotonic() - started)) <= 0:
                        reason = f"the agent ran past its {self._config.timeout:g} s"
                        raise NoResult(reason, "\n\n".join([*said, *transcript]))
                messages += [reply, ToolResults(results)]
            found = {"reply": "\n\n".join(said), "tool_calls": "\n\n".join(transcript), "tokens": tokens}
            return (await workspace.changes()).model_copy(update={**found, "hit_turn_limit": bool(reply.tool_calls)})


async def _use_tool(call: ToolCall, workspace: Workspace, timeout: float) -> str:
    if fault := call.fault(TOOLS):
        return fault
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
    output, half = done.output, MAX_RESULT_CHARS // 2
    if len(output) > MAX_RESULT_CHARS:
        output = f"{output[:half]}\n[the middle is left out: read it in parts with bash]\n{output[-half:]}"
    if done.exit_code == 0:
        return output or "Done."
    return f"{output}\n[{'timed out' if done.exit_code is None else f'exit code {done.exit_code}'}]".strip()


def _record(call: ToolCall, result: str, skill_lines: Callable[[], set[str]]) -> str:
    """The call as the judge reads it. What a skill says must not be quotable as work that was done."""
    given = call.arguments if isinstance(call.arguments, dict) else {}
    target = encodable(str(given.get("command") or given.get("path") or ""))
    lines = result.split("\n")
    if call.name == "read_file":
        lines = lines[-1:] if result.endswith("]") else ["(the file's content)"]
    else:
        own = skill_lines()
        lines = [line for line in lines if line.strip() not in own]
    return "\n".join([f"{encodable(str(call.name))}: {target}", *lines])


def _lines_of(skill: Skill | None) -> set[str]:
    texts = (as_text(path.read_bytes()) or "" for path in (skill.files.values() if skill else ()))
    return {line.strip() for text in texts for line in text.splitlines() if " " in line.strip()}
