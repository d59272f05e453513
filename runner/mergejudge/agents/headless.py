"""A maker's own agent program, in the sandbox. It reaches its model through the relay, and we read its events."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from mergejudge.agents.base import AgentTask, finished, prompt
from mergejudge.agents.relay import Relay
from mergejudge.agents.transcript import Transcript
from mergejudge.agents.workspace import MAX_OUTPUT_BYTES, Workspace
from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.config import AgentConfig
from mergejudge.core.errors import Blocked, NoResult
from mergejudge.core.text import one_line
from mergejudge.llm.model import Model
from mergejudge.sandbox.base import TMP, Finished, strict
from mergejudge.sandbox.provider import Sandboxes
from mergejudge.skills.skill import answers_to

_NOT_FOUND = 127
_EVENTS = "agent-events.jsonl"


@dataclass(frozen=True)
class Launch:
    model: str
    is_in_a_cloud: bool
    url: str
    folder: str  # of its settings, from the home
    instructions: str
    network: bool
    resumes: bool


@dataclass(frozen=True)
class Program:
    name: str
    api: str
    package: str  # on PyPI, from its maker
    bundled: tuple[str, str]  # that package's module, and the folder in it that holds the program
    tools: frozenset[str]
    script: Callable[[Launch], str]  # takes the user's message on stdin, and prints events
    read: Callable[[list[Any], Transcript], str | None]  # returns the program's own error


class HeadlessAgent:
    writes_files = True

    def __init__(
        self, program: Program, model: Model, sandboxes: Sandboxes, config: AgentConfig, env: Mapping[str, str]
    ) -> None:
        self.name, self.tools = f"{program.name} on {model.name}", program.tools
        self.identity = model.identity and [program.name, model.identity, config.max_turns, config.timeout]
        self._program, self._model, self._sandboxes, self._config, self._env = program, model, sandboxes, config, env

    async def attempt(self, job: AgentTask) -> AgentOutput:
        if self._model.outage:
            raise Blocked(self._model.outage)
        folder = f".{self._program.name}"
        async with Workspace(self._sandboxes, _with_a_clean_home(job, folder), self._env, folder) as workspace:
            return await _Session(self._program, self._model, self._config, job, workspace).run()


class _Session:
    def __init__(
        self, program: Program, model: Model, config: AgentConfig, job: AgentTask, workspace: Workspace
    ) -> None:
        self._program, self._model, self._config, self._job, self._workspace = program, model, config, job, workspace
        self._relay = Relay(model, job, self._may_go_on)
        self._transcript = Transcript(job, self._relay.answer_in)
        self._last_call = 0  # that the turn limit allows
        self._named_skill = _named_skill(job)

    async def run(self) -> AgentOutput:
        transcript, relay, message = self._transcript, self._relay, self._job.brief()
        async with relay.serving(await self._workspace.open()):
            while not transcript.is_settled:
                await self._turn(message)
                if relay.was_stopped or (answer := transcript.answer()) is None:
                    break
                message = answer
        transcript.think(relay.reasoning)
        transcript.tokens = relay.tokens if relay.was_stopped else transcript.tokens
        return transcript.into(await self._workspace.changes(), hit_turn_limit=relay.was_stopped)

    async def _turn(self, message: str) -> None:
        program, relay, transcript = self._program, self._relay, self._transcript
        self._last_call, calls = relay.calls + self._config.max_turns, relay.calls
        done = await self._workspace.run(self._script(), self._config.timeout, message.encode())
        if self._named_skill and not calls and (relay.calls or relay.was_stopped):  # it got as far as its model
            transcript.load(self._named_skill)
        error = program.read(await self._events(), transcript)
        output = f"{transcript.so_far}\n\n{done.stderr}".strip()
        for skill, cause in transcript.load_errors.items():
            raise Blocked(one_line(self._job.mask(f"{program.name} could not load {skill}: {cause}"), 400), output)
        if transcript.is_settled:
            return
        if done.exit_code is None:
            raise NoResult(f"the agent ran past its {self._config.timeout:g} s", output)
        relay.check(output)
        if not relay.was_stopped:
            if relay.last:
                finished(replace(relay.last, text=output))
            if fault := self._own_failure(done, error, is_silent=relay.calls == calls):
                raise Blocked(one_line(self._job.mask(fault), 400), output)

    def _own_failure(self, done: Finished, error: str | None, *, is_silent: bool) -> str | None:
        name = self._program.name
        if done.exit_code == _NOT_FOUND and is_silent:
            return f'the sandbox has no {name}: use an image with it, or setup = "pip install {self._program.package}"'
        if done.exit_code or error:
            return (
                f"{name} failed: {self._relay.refusal or (is_silent and done.stderr[-300:]) or error or done.exit_code}"
            )
        said = self._job.mask(self._transcript.so_far)
        return f"{name} answered without its model: {said[-200:]}" if is_silent else None

    def _script(self) -> str:
        job, workspace, program = self._job, self._workspace, self._program
        launch = Launch(
            model=self._model.name.partition(":")[2],
            is_in_a_cloud=not self._model.name.startswith(f"{program.api}:"),
            url=self._relay.url,
            folder=workspace.folder,
            instructions=prompt("headless", job=job, skills=workspace.skills),
            network=job.sandbox.network,
            resumes=bool(self._transcript.earlier),
        )
        module, inner = program.bundled
        find = f"import importlib.util as u; print(u.find_spec('{module}').submodule_search_locations[0])"
        lines = [
            'export PATH="$PATH:$HOME/.local/bin"',
            f'command -v {program.name} >/dev/null || PATH="$PATH:$(python3 -I -c "{find}" 2>/dev/null || :)/{inner}"',
            f'exec >"$TMPDIR/{_EVENTS}"',
        ]
        return strict("\n".join([*lines, self._relay.exports, program.script(launch)]))

    async def _may_go_on(self) -> bool:
        if self._job.watched and (self._relay.calls or self._named_skill):
            seen = Transcript(self._job)
            if self._named_skill:
                seen.load(self._named_skill)
            self._program.read(await self._events(), seen)
            if seen.is_settled:
                return False
        return self._relay.calls < self._last_call

    async def _events(self) -> list[Any]:
        found = await (await self._workspace.open()).collect(f"{TMP}/{_EVENTS}", MAX_OUTPUT_BYTES)
        return list(_objects(found.files.get(".", b"")))


def _named_skill(job: AgentTask) -> str | None:
    """The programs load a skill that the user names as /name or $name, with no event."""
    named = re.match(r"[/$](\S+)", job.brief())
    return named[1] if named and any(answers_to(skill, named[1]) for skill in job.offered) else None


def _objects(lines: bytes) -> Iterator[Any]:
    for line in lines.splitlines():
        with suppress(ValueError, RecursionError):
            yield json.loads(line)


def _with_a_clean_home(job: AgentTask, folder: str) -> AgentTask:
    """A set-up may leave settings and skills there. Only what installers keep there stays."""
    if not job.sandbox.setup:
        return job
    others = "-mindepth 1 -maxdepth 1 ! -name bin ! -name local ! -name packages -exec rm -rf {} +"
    clean = f"mkdir -p ~/{folder}; find ~/{folder} {others}; rm -rf ~/{folder}.json ~/.agents"
    return replace(job, sandbox=job.sandbox.model_copy(update={"setup": f"(\n{job.sandbox.setup}\n)\n{clean}"}))
