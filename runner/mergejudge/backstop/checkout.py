"""Opens a sandbox with one commit's files, for tests or script checks, and runs or restores its set-up."""

import posixpath
import re
import shlex
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from mergejudge.backstop.detection import package_name
from mergejudge.backstop.git_copy import git_files
from mergejudge.backstop.lock_files import is_lock_file_of
from mergejudge.backstop.setup_inputs import GivenFiles, InputWatcher
from mergejudge.cases.base_branch import Base
from mergejudge.cases.services import Services
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import Backstop
from mergejudge.core.errors import Blocked
from mergejudge.core.git import GitError
from mergejudge.core.scratch import scratch_folder
from mergejudge.core.threads import in_thread
from mergejudge.repo.tree import Tree
from mergejudge.sandbox.base import (
    SETUP_TIMEOUT,
    TMP,
    WORKSPACE,
    NotRestored,
    Sandbox,
    SandboxSpec,
    Saved,
    Streams,
    in_folder,
    setup_error,
    strict,
)
from mergejudge.sandbox.stack import Files
from mergejudge.trials.setup_cache import SavedSetup

ACTIVATE = 'for env in .venv ~/venv; do if [ -f "$env/bin/activate" ]; then . "$env/bin/activate"; break; fi; done'
_RESTORE = "restore_checkout.py"
# The copied index has outdated file times. If the runner could not make a repository, the image's git makes one.
_PREPARE_GIT = """
if [ -d .git ]; then git update-index -q --refresh
else git init -q && git add -Af && git -c user.name=mergejudge -c user.email=none commit -qm 'The files under test'
fi
"""


Begin = Callable[[str], Streams]  # is told of each step that may take long, and returns the streams for its output


class SetupFailed(Blocked):
    """The sandbox works, but the repository's own set-up command failed."""


@dataclass(frozen=True)
class Setup:
    image: str
    script: str | None = None
    dir: str = "."  # where the script starts

    @classmethod
    def of(cls, backstop: Backstop) -> "Setup":
        return cls(backstop.image or "", backstop.setup, backstop.dir)


def borrowed_setup(snapshot: Snapshot, backstops: Iterable[Backstop], folder: str, *, in_python: bool) -> Setup:
    """For other programs than tests: that of a backstop in the folder, or else that of [sandbox]."""
    for each in backstops:
        if each.dir == folder and (not in_python or "python" in f"{each.image} {each.run}" or "pytest" in each.run):
            return Setup.of(each)
    return Setup(snapshot.config.sandbox.image, snapshot.config.sandbox.setup)


@dataclass(frozen=True)
class Checkout:
    sandbox: Sandbox
    restored_from: SavedSetup | None = None


@asynccontextmanager
async def open_checkout(
    snapshot: Snapshot,
    services: Services,
    setup: Setup,
    extra_files: Mapping[str, bytes],
    begin: Begin = lambda _: Streams(),
) -> AsyncIterator[Checkout]:
    """Raises NoResult if the sandbox or the set-up fails."""
    async with AsyncExitStack() as exits:
        scratch = exits.enter_context(scratch_folder("git"))
        files = await in_thread(lambda: _files(snapshot.tree, scratch))
        opener = _Opener(snapshot, services, setup, GivenFiles({**files, **extra_files}), begin, exits)
        yield await opener.open()


@dataclass(frozen=True)
class _Opener:
    snapshot: Snapshot
    services: Services
    setup: Setup
    given: GivenFiles
    begin: Begin
    exits: AsyncExitStack

    async def open(self) -> Checkout:
        self.begin("getting the image")
        cache = self.services.setups
        key = await self._key() if self.setup.script and cache.is_on else None
        may_save = cache.can_save
        for entry in self._fitting(key) if key else ():
            # With older packages than the head has, the base could pass where only an update makes the head fail.
            if isinstance(self.snapshot, Base) and not cache.was_used(entry):
                may_save = False
            elif checkout := await self._restore(entry):
                return checkout
        sandbox = await self._start(self.given.files, to_be_saved=bool(key and may_save))
        if key and may_save:
            await self._set_up_and_save(sandbox, key)
        elif self.setup.script:
            await self._set_up(sandbox)
        return Checkout(sandbox)

    async def _key(self) -> str:
        """A set-up may look for a file without reading it, so this covers the files that it names, and the git tag."""
        setup = self.setup
        tree = self.snapshot.tree
        named = {posixpath.normpath(f"{setup.dir}/{word}") for word in re.findall(r"[\w./-]+", setup.script or "")}
        paths = [path for path in tree.files if path in named or is_lock_file_of(setup.dir, path)]
        states = self.given.states(f"{WORKSPACE}/{path}" for path in paths)
        tags = [name for name in self.given.files if name.startswith(f"{WORKSPACE}/.git/refs/tags/")]
        sandboxes = self.services.sandboxes
        image = await sandboxes.identify(setup.image)
        return self.services.setups.key_of(sandboxes.kind, image, setup.script, setup.dir, states, tags)

    def _fitting(self, key: str) -> Iterator[SavedSetup]:
        entries = self.services.setups.entries(key)
        return (entry for entry in entries if entry.inputs.state == self.given.state_of(entry.inputs))

    async def _restore(self, entry: SavedSetup) -> Checkout | None:
        cache = self.services.setups
        self.begin("restoring the set-up")
        try:
            sandbox = await self._start(self.given.without(entry.inputs.changed), saved=cache.saved(entry))
        except NotRestored:
            return None
        cache.note_use(entry)
        return Checkout(sandbox, entry)

    async def _start(self, files: Files, *, to_be_saved: bool = False, saved: Saved | None = None) -> Sandbox:
        spec = SandboxSpec(self.setup.image, files, network=True, heavy=True, to_be_saved=to_be_saved, saved=saved)
        sandbox = await self.exits.enter_async_context(self.services.sandboxes.open(spec))
        await sandbox.run(_PREPARE_GIT, SETUP_TIMEOUT)
        return sandbox

    async def _set_up(self, sandbox: Sandbox) -> None:
        script = strict(in_folder(self.setup.dir, _with_checkout_restored(self.snapshot.tree, self.setup)))
        done = await sandbox.run(script, SETUP_TIMEOUT, streams=self.begin("running the set-up"))
        if failure := setup_error(done):
            raise SetupFailed(f"the {failure}", done.output)

    async def _set_up_and_save(self, sandbox: Sandbox, key: str) -> None:
        """It is saved without the repository's files, so that a later commit can bring its own."""
        watcher = InputWatcher(sandbox, self.given)
        await watcher.start()
        await self._set_up(sandbox)
        inputs = await watcher.inputs(self.setup.script or "")
        if inputs and f"{WORKSPACE}/.git/HEAD" in self.given.files and await sandbox.can_be_saved():
            self.begin("saving the set-up")
            files = self.given.without(inputs.changed)
            await watcher.remove(files)
            await self.services.setups.save(key, inputs, sandbox)
            await sandbox.put(files)
            await sandbox.run(_PREPARE_GIT, SETUP_TIMEOUT)


def _files(tree: Tree, scratch: Path) -> dict[str, Path | bytes]:
    try:
        repository = git_files(tree, scratch)
    except GitError:
        repository = {}
    tracked = {path: tree.root / path for path in tree.files}
    workspace = {f"{WORKSPACE}/{path}": file for path, file in (tracked | repository).items()}
    return {**workspace, f"{TMP}/{_RESTORE}": Path(__file__).with_name(_RESTORE)}


def _with_checkout_restored(tree: Tree, setup: Setup) -> str:
    """Appends restore_checkout.py to the set-up. It runs in the same shell, to see any activated environment."""
    if (name := package_name(tree, "" if setup.dir == "." else setup.dir)) is None:
        return setup.script or ""
    return f"""mergejudge_root=$PWD mergejudge_tmp=$TMPDIR mergejudge_start=$(date +%s)
{setup.script}

mergejudge_code=$?; [ $mergejudge_code = 0 ] || exit $mergejudge_code
cd "$mergejudge_root"
for python in python3 .venv/bin/python venv/bin/python ~/venv/bin/python; do
  if "$python" -c 'import importlib.metadata' 2>/dev/null; then
    "$python" "$mergejudge_tmp/{_RESTORE}" "$mergejudge_start" {shlex.quote(name)}
  fi
done"""
