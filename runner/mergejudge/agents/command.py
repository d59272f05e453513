"""Any program as the agent: the prompt on stdin, the reply on stdout, run in the workspace."""

import re
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace

from mergejudge.agents.base import AgentTask, finished, prompt
from mergejudge.agents.relay import Relay
from mergejudge.agents.transcript import Transcript
from mergejudge.agents.workspace import Workspace
from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.config import AgentConfig
from mergejudge.core.errors import Blocked, NoResult, Unexplained
from mergejudge.core.text import one_line
from mergejudge.llm.model import Model
from mergejudge.sandbox.base import MAX_OUTPUT, Finished, strict
from mergejudge.sandbox.provider import Sandboxes

# Some agent programs print their own failure as the reply, and exit with 0.
_OWN_FAILURE = re.compile(
    r"(error: *)?(API Error\b|Invalid API key|Not logged in|Failed to authenticate|Credit balance is too low"
    r"|OAuth token has expired|You've hit your (usage )?limit).{0,500}",
    re.IGNORECASE | re.DOTALL,
)


class CommandAgent:
    writes_files, tools = True, None

    def __init__(self, model: Model | None, sandboxes: Sandboxes, config: AgentConfig, env: Mapping[str, str]) -> None:
        """With a model, it gets a relay."""
        self.name = f"command on {model.name}" if model else "command"
        self.identity = ["command", config.command, config.timeout, model and model.identity]
        self._model, self._sandboxes, self._config, self._env = model, sandboxes, config, env

    async def attempt(self, job: AgentTask) -> AgentOutput:
        relay = Relay(self._model, job) if self._model else None
        transcript = Transcript(job, relay.answer_in) if relay else Transcript(job)
        async with Workspace(self._sandboxes, job, self._env) as workspace:
            async with relay.serving(await workspace.open()) if relay else nullcontext():
                while True:  # a program keeps no memory, so each run is told all that came before
                    told = prompt("history", brief=job.brief(), earlier=transcript.earlier)
                    script = f"{relay.exports if relay else ''}\n{strict(self._config.command or '')}"
                    done = await workspace.run_unmasked(script, self._config.timeout, f"{told}\n".encode())
                    self._check(workspace.masked(done), relay)
                    transcript.say(done.stdout)  # computed assertions read it as it is
                    if transcript.answer() is None:
                        break
            transcript.think(relay.reasoning if relay else ())
            transcript.tokens = relay.tokens if relay else 0
            return transcript.into(await workspace.changes())

    def _check(self, done: Finished, relay: Relay | None) -> None:
        if done.exit_code is None:
            raise NoResult(f"the agent ran past its {self._config.timeout:g} s", done.output)
        if relay:
            relay.check(done.output)
            if relay.refusal and not relay.calls:
                raise Unexplained(f"the agent never reached its model: {relay.refusal}", done.output)
            if relay.last:
                finished(replace(relay.last, text=done.output))
        if done.exit_code:
            cause = (relay and relay.refusal) or one_line(done.output[-200:])
            raise Unexplained(f"the agent's command exited with {done.exit_code}: {cause}", done.output)
        if _OWN_FAILURE.fullmatch(said := done.stdout.strip() or done.stderr.strip()):
            raise Blocked(f"the agent reported its own failure: {one_line(said, 200)}", done.output)
        if done.cut:
            raise NoResult(f"the agent's reply is longer than {MAX_OUTPUT:,} bytes", done.output)
