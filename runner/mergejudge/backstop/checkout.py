"""Opens a sandbox with one commit's files and runs the set-up in it, for tests or script checks."""

import shlex
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from mergejudge.backstop.detection import package_name
from mergejudge.backstop.git_copy import git_files
from mergejudge.core.errors import Blocked
from mergejudge.core.git import GitError
from mergejudge.core.scratch import scratch_folder
from mergejudge.core.threads import in_thread
from mergejudge.repo.tree import Tree
from mergejudge.sandbox.base import SETUP_TIMEOUT, TMP, WORKSPACE, Sandbox, SandboxSpec, setup_error, strict
from mergejudge.sandbox.provider import Sandboxes

_RESTORE = "restore_checkout.py"
# The copied index has outdated file times. If the runner could not make a repository, the image's git makes one.
_PREPARE_GIT = """
if [ -d .git ]; then git update-index -q --refresh
else git init -q && git add -Af && git -c user.name=mergejudge -c user.email=none commit -qm 'The files under test'
fi
"""


class SetupFailed(Blocked):
    """The sandbox works, but the repository's own set-up command failed."""


@asynccontextmanager
async def open_checkout(
    tree: Tree, sandboxes: Sandboxes, image: str, setup: str | None, extra_files: Mapping[str, bytes]
) -> AsyncIterator[Sandbox]:
    with scratch_folder("git") as scratch:
        files = await in_thread(lambda: _files(tree, scratch))
        async with sandboxes.open(SandboxSpec(image, {**files, **extra_files}, network=True, heavy=True)) as sandbox:
            await sandbox.run(_PREPARE_GIT, SETUP_TIMEOUT)
            if setup:
                done = await sandbox.run(strict(_with_checkout_restored(tree, setup)), SETUP_TIMEOUT)
                if failure := setup_error(done):
                    raise SetupFailed(f"the {failure}", done.output)
            yield sandbox


def _files(tree: Tree, scratch: Path) -> dict[str, Path | bytes]:
    try:
        repository = git_files(tree, scratch)
    except GitError:
        repository = {}
    tracked = {path: tree.root / path for path in tree.files}
    workspace = {f"{WORKSPACE}/{path}": file for path, file in (tracked | repository).items()}
    return {**workspace, f"{TMP}/{_RESTORE}": Path(__file__).with_name(_RESTORE)}


def _with_checkout_restored(tree: Tree, setup: str) -> str:
    """Appends restore_checkout.py to the set-up. It runs in the same shell, to see any activated environment."""
    if (name := package_name(tree)) is None:
        return setup
    return f"""mergejudge_root=$PWD mergejudge_tmp=$TMPDIR mergejudge_start=$(date +%s)
{setup}

mergejudge_code=$?; [ $mergejudge_code = 0 ] || exit $mergejudge_code
cd "$mergejudge_root"
for python in python3 .venv/bin/python venv/bin/python ~/venv/bin/python; do
  if "$python" -c 'import importlib.metadata' 2>/dev/null; then
    "$python" "$mergejudge_tmp/{_RESTORE}" "$mergejudge_start" {shlex.quote(name)}
  fi
done"""
