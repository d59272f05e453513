"""A job's fresh sandbox: what goes in, and which of the files that come back are the agent's work."""

import posixpath
import shlex
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Self

from mergejudge.agents.base import AgentTask
from mergejudge.core.agent_output import AgentOutput
from mergejudge.sandbox.base import HOME, WORKSPACE, Collected, Finished, Known, Sandbox, Spec
from mergejudge.sandbox.provider import Sandboxes

MAX_OUTPUT_BYTES = 50_000_000


class Workspace:
    """Opens its sandbox at the first command, so an agent that runs none starts no container."""

    def __init__(self, sandboxes: Sandboxes, job: AgentTask, env: Mapping[str, str], folder: str = ".agents") -> None:
        """`folder` is where the agent keeps its settings and its skills."""
        # What a skill links to keeps its place relative to the skill, and must stay inside the home.
        climb = max((name.split("/").count("..") for skill in job.installed for name in skill.files), default=0)
        self.folder = "_/" * (climb - 3) + folder
        self.skills = f"{self.folder}/skills"
        self._sandboxes, self._job, self._env = sandboxes, job, env
        self._stack = AsyncExitStack()
        self._sandbox: Sandbox | None = None
        self._set_up = Collected()  # what the set-up left is not the agent's work

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def open(self) -> Sandbox:
        if self._sandbox is None:
            config = self._job.sandbox
            spec = Spec(config.image, self._files(), config.setup, config.network, self._env)
            self._sandbox = await self._stack.enter_async_context(self._sandboxes.open(spec))
            if config.setup:
                self._set_up = await self._collect(self._sandbox)
        return self._sandbox

    async def run(self, command: str, timeout: float, stdin: bytes = b"") -> Finished:
        return self.masked(await self.run_unmasked(command, timeout, stdin))

    def masked(self, done: Finished) -> Finished:
        return replace(
            done, stdout=self._job.mask.for_an_agent(done.stdout), stderr=self._job.mask.for_an_agent(done.stderr)
        )

    async def run_unmasked(self, command: str, timeout: float, stdin: bytes = b"") -> Finished:
        if skill := self._job.skill:
            command = f"export MERGEJUDGE_SKILL_DIR={shell_path(f'~/{self.skills}/{skill.folder_name}')}; {command}"
        return await (await self.open()).run(command, timeout, stdin)

    async def changes(self) -> AgentOutput:
        if self._sandbox is None:
            return AgentOutput()
        inputs, found = [each.path for each in self._job.inputs], await self._collect(self._sandbox)
        return AgentOutput(
            image=await self._sandboxes.identify(self._job.sandbox.image),
            files={name: content for name, content in found.files.items() if self._set_up.files.get(name) != content},
            folders=frozenset(found.folders - self._set_up.folders),
            left_out=found.left_out,
            executable=frozenset(found.executable),
            links=sorted(found.links - self._set_up.links),
            deleted=[
                path
                for path in inputs
                if path not in found.files
                and path not in found.unchanged
                and found.left_out.keys().isdisjoint([path, *map(str, PurePosixPath(path).parents)])
            ],
        )

    async def _collect(self, sandbox: Sandbox) -> Collected:
        inputs = {found.path: found.source for found in self._job.inputs}
        room = MAX_OUTPUT_BYTES + sum(source.lstat().st_size for source in inputs.values())
        return await sandbox.collect(WORKSPACE, room, Known(inputs, self._job.ignores))

    def _files(self) -> dict[str, Path | bytes]:
        job = self._job
        files: dict[str, Path | bytes] = {f"{WORKSPACE}/{found.path}": found.source for found in job.inputs}
        for skill in job.installed:
            place = f"{HOME}/{self.skills}/{skill.folder_name}"
            files |= {posixpath.normpath(f"{place}/{name}"): path for name, path in skill.files.items()}
        if job.previous:
            files |= {f"{HOME}/previous-attempt/{name}": content for name, content in job.previous.files.items()}
        return files


def shell_path(path: str) -> str:
    """Quoted for a shell, with only a leading ~/ expanded."""
    return f'"$HOME"/{shlex.quote(path[2:])}' if path.startswith("~/") else shlex.quote(path)
