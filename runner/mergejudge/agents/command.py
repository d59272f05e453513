"""Any program as the agent: the prompt on stdin, the reply on stdout, run in the workspace."""

import re
from collections.abc import Mapping

from mergejudge.agents.base import Job
from mergejudge.agents.workspace import Workspace
from mergejudge.domain import Blocked, NoResult, Work
from mergejudge.sandbox.base import MAX_OUTPUT, Sandboxes, strict
from mergejudge.text import one_line

# Some agent programs print their own failure as the reply, and exit with 0.
_OWN_FAILURE = re.compile(
    r"(error: *)?(API Error\b|Invalid API key|Not logged in|Failed to authenticate|Credit balance is too low"
    r"|OAuth token has expired|You've hit your (usage )?limit).{0,500}",
    re.IGNORECASE | re.DOTALL,
)


class CommandAgent:
    name = "command"
    writes_files = True

    def __init__(self, command: str, timeout: float, sandboxes: Sandboxes, env: Mapping[str, str]) -> None:
        self.identity = ["command", command, timeout]
        self._command, self._timeout, self._sandboxes, self._env = command, timeout, sandboxes, env

    async def attempt(self, job: Job) -> Work:
        async with Workspace(self._sandboxes, job, self._env) as workspace:
            done = await workspace.run(strict(self._command), self._timeout, f"{job.brief()}\n".encode())
            if done.exit_code is None:
                raise NoResult(f"the agent ran past its {self._timeout:g} s", done.output)
            if done.exit_code:
                last_words = one_line(done.output[-200:])
                raise Blocked(f"the agent's command exited with {done.exit_code}: {last_words}", done.output)
            if _OWN_FAILURE.fullmatch(said := done.stdout.strip() or done.stderr.strip()):
                raise Blocked(f"the agent reported its own failure: {one_line(said, 200)}", done.output)
            if done.cut:
                raise NoResult(f"the agent's reply is longer than {MAX_OUTPUT:,} bytes", done.output)
            return (await workspace.changes()).model_copy(update={"reply": done.stdout})
