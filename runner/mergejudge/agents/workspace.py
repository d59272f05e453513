"""A fresh sandbox for one task: puts the inputs and skills in, and collects the files that the agent changed."""

import posixpath
import shlex
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Self

from mergejudge.agents.base import AgentTask
from mergejudge.core.agent_output import AgentOutput
from mergejudge.sandbox.base import HOME, WORKSPACE, CollectedFiles, CommandResult, KnownFiles, Sandbox, SandboxSpec
from mergejudge.sandbox.provider import Sandboxes

MAX_OUTPUT_BYTES = 50_000_000


class Workspace:
    """Opens its sandbox at the first command, so an agent that runs none starts no container."""

    def __init__(self, sandboxes: Sandboxes, task: AgentTask, env: Mapping[str, str], folder: str = ".agents") -> None:
        """`folder` is where the agent keeps its settings and its skills."""
        # A skill may link to files above its folder. Nest it deeply enough that those stay inside the home folder.
        levels_up = max((name.split("/").count("..") for skill in task.installed for name in skill.files), default=0)
        self.folder = "_/" * (levels_up - 3) + folder
        self.skills = f"{self.folder}/skills"
        self._sandboxes = sandboxes
        self._task = task
        self._env = env
        self._stack = AsyncExitStack()
        self._sandbox: Sandbox | None = None
        self._after_setup = CollectedFiles()  # what the set-up left is not the agent's work

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def open(self) -> Sandbox:
        if self._sandbox is None:
            config = self._task.sandbox
            spec = SandboxSpec(config.image, self._files(), config.setup, config.network, self._env)
            self._sandbox = await self._stack.enter_async_context(self._sandboxes.open(spec))
            if config.setup:
                self._after_setup = await self._collect(self._sandbox)
        return self._sandbox

    async def run(self, command: str, timeout: float, stdin: bytes = b"") -> CommandResult:
        return self.masked(await self.run_unmasked(command, timeout, stdin))

    def masked(self, done: CommandResult) -> CommandResult:
        return replace(
            done, stdout=self._task.mask.for_an_agent(done.stdout), stderr=self._task.mask.for_an_agent(done.stderr)
        )

    async def run_unmasked(self, command: str, timeout: float, stdin: bytes = b"") -> CommandResult:
        if skill := self._task.skill:
            command = f"export MERGEJUDGE_SKILL_DIR={shell_path(f'~/{self.skills}/{skill.folder_name}')}; {command}"
        return await (await self.open()).run(command, timeout, stdin)

    async def changes(self) -> AgentOutput:
        if self._sandbox is None:
            return AgentOutput()
        inputs = [each.path for each in self._task.inputs]
        found = await self._collect(self._sandbox)
        return AgentOutput(
            image=await self._sandboxes.identify(self._task.sandbox.image),
            files={
                name: content for name, content in found.files.items() if self._after_setup.files.get(name) != content
            },
            folders=frozenset(found.folders - self._after_setup.folders),
            left_out=found.left_out,
            executable=frozenset(found.executable),
            links=sorted(found.links - self._after_setup.links),
            deleted=[
                path
                for path in inputs
                if path not in found.files
                and path not in found.unchanged
                and found.left_out.keys().isdisjoint([path, *map(str, PurePosixPath(path).parents)])
            ],
        )

    async def _collect(self, sandbox: Sandbox) -> CollectedFiles:
        inputs = {found.path: found.source for found in self._task.inputs}
        max_bytes = MAX_OUTPUT_BYTES + sum(source.lstat().st_size for source in inputs.values())
        return await sandbox.collect(WORKSPACE, max_bytes, KnownFiles(inputs, self._task.ignores))

    def _files(self) -> dict[str, Path | bytes]:
        task = self._task
        files: dict[str, Path | bytes] = {f"{WORKSPACE}/{found.path}": found.source for found in task.inputs}
        for skill in task.installed:
            place = f"{HOME}/{self.skills}/{skill.folder_name}"
            files |= {posixpath.normpath(f"{place}/{name}"): path for name, path in skill.files.items()}
        if task.previous:
            files |= {f"{HOME}/previous-attempt/{name}": content for name, content in task.previous.files.items()}
        return files


def shell_path(path: str) -> str:
    """Quoted for a shell, with only a leading ~/ expanded."""
    return f'"$HOME"/{shlex.quote(path[2:])}' if path.startswith("~/") else shlex.quote(path)
