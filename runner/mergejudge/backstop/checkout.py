"""A sandbox that holds one commit's files and has been set up, for its tests or its script checks."""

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
# The index holds the times of other files than these. Where the runner has no git, the image's makes the repository.
_PREPARE_GIT = """
if [ -d .git ]; then git update-index -q --refresh
else git init -q && git add -Af && git -c user.name=mergejudge -c user.email=none commit -qm 'The files under test'
fi
"""


class SetupFailed(Blocked):
    """The repository's own set-up did not succeed, in a sandbox that works."""


@asynccontextmanager
async def open_checkout(
    tree: Tree, sandboxes: Sandboxes, image: str, setup: str | None, more: Mapping[str, bytes]
) -> AsyncIterator[Sandbox]:
    with scratch_folder("git") as scratch:
        files = await in_thread(lambda: _files(tree, scratch))
        async with sandboxes.open(SandboxSpec(image, {**files, **more}, network=True, heavy=True)) as sandbox:
            await sandbox.run(_PREPARE_GIT, SETUP_TIMEOUT)
            if setup:
                done = await sandbox.run(strict(_keeping_the_checkout(tree, setup)), SETUP_TIMEOUT)
                if fault := setup_error(done):
                    raise SetupFailed(f"the {fault}", done.output)
            yield sandbox


def _files(tree: Tree, scratch: Path) -> dict[str, Path | bytes]:
    try:
        repository = git_files(tree, scratch)
    except GitError:
        repository = {}
    own = {path: tree.root / path for path in tree.files}
    workspace = {f"{WORKSPACE}/{path}": file for path, file in (own | repository).items()}
    return {**workspace, f"{TMP}/{_RESTORE}": Path(__file__).with_name(_RESTORE)}


def _keeping_the_checkout(tree: Tree, setup: str) -> str:
    """In the set-up's own shell, which knows the environment that it activated."""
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
