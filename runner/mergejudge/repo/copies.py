"""Copies a repository's files, so that they cannot change during a run. The user's repository is never written to."""

import os
import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mergejudge.core.config import FILE_NAME
from mergejudge.core.errors import UserError
from mergejudge.core.git import GitError, ask_git, commit_of, git, git_bytes, prefix_of
from mergejudge.core.scratch import scratch_folder
from mergejudge.repo.files import SUBMODULE_MODE, is_in_repository
from mergejudge.repo.tree import Tree


@dataclass
class Checkout:
    """The files that were checked out for a commit. Paths are relative to the repository's top folder."""

    files: list[str] = field(default_factory=list)
    filtered: list[str] = field(default_factory=list)  # written as git stores them, such as LFS pointers
    missing_submodules: dict[str, str] = field(default_factory=dict)  # path -> commit

    def missing_under(self, prefix: str) -> dict[str, str]:
        found = self.missing_submodules.items()
        return {path.removeprefix(prefix): commit for path, commit in found if path.startswith(prefix)}


def take_snapshot(
    folder: Path, scratch: Path, *, is_job: bool = False, check_dir: str | None = None, secret: Collection[Path] = ()
) -> Tree:
    """Copies the folder into `scratch`.

    In a CI job it copies only what is committed, since earlier steps may leave credentials in the workspace.
    Elsewhere it copies the working tree without the `secret` files.
    """
    source = folder.resolve()
    commit = commit_of(source) if is_job and is_in_repository(source) else None
    snapshot = _of_commit(source, commit, scratch) if commit else _of_folder(source, scratch, secret)
    if check_dir is not None:  # a folder of checks that the user names is read even if git ignores it
        _add_ignored_files(source, snapshot, check_dir)
    return snapshot


def check_out(top: Path, commit: str, into: Path) -> Checkout:
    """Writes a commit's files into a folder, using a temporary index and no filters or hooks. Raises GitError."""
    into.mkdir(parents=True, exist_ok=True)
    options = [*without_filters(top), "-c", "core.splitIndex=false", f"--work-tree={into}"]
    with scratch_folder("index") as scratch:
        env = {"GIT_INDEX_FILE": str(scratch / "index")}
        git(top, *options, "read-tree", "-u", "--reset", "--no-recurse-submodules", commit, env=env)
        entries = git(top, *options, "ls-files", "--stage", "-z", env=env)
        filtered = git(top, *options, "ls-files", "-z", "--", ":/", ":(top,exclude,attr:!filter)", env=env)
    found = Checkout(filtered=[path for path in filtered.split("\0") if (into / path).is_file()])
    for mode, id_, path in re.findall(r"(\d+) (\w+) 0\t([^\0]*)", entries):
        if mode != SUBMODULE_MODE:
            if os.path.lexists(into / path):  # a sparse checkout leaves some files out
                found.files.append(path)
        elif (top / path / ".git").exists():
            _add_submodule(found, top, path, id_, into)
        elif (into / path).is_dir():  # it is not checked out, or was removed or moved since
            found.missing_submodules[path] = id_
    return found


def without_filters(top: Path) -> list[str]:
    """Returns git options that switch filters off. A filter's program may be missing here, or may use the network."""
    keys = (ask_git(top, "config", "--name-only", "--get-regexp", r"^filter\.") or "").splitlines()
    options = []
    for key in keys:
        options += ["-c", f"{key}=false" if key.endswith(".required") else f"{key}="]
    return options


def copy_file(source: Path, target: Path, path: str) -> None:
    old = source / path
    new = target / path
    new.parent.mkdir(parents=True, exist_ok=True)
    new.unlink(missing_ok=True)
    if not old.is_symlink():
        shutil.copy2(old, new)
        return
    link = old.readlink()
    if link.is_relative_to(source):  # an absolute link must point into the copy, not back at the source
        new.symlink_to(os.path.relpath(link, old.parent))
    else:
        new.symlink_to(link)


def _add_ignored_files(source: Path, snapshot: Tree, folder: str) -> None:
    real = Tree(source, ()).real(folder)
    if real is None:
        return
    copy = Tree(snapshot.root, ())
    for place, _, names in os.walk(source / real):
        for name in names:
            path = Path(place, name).relative_to(source).as_posix()
            if not os.path.lexists(snapshot.root / path) and copy.real(path) == path:
                copy_file(source, snapshot.root, path)


def _of_folder(source: Path, scratch: Path, secret: Collection[Path]) -> Tree:
    live = Tree(source)
    root = scratch.resolve() / source.name
    root.mkdir(exist_ok=True)
    copied = []
    for path in live.files:
        if source / path in secret:
            continue
        with suppress(FileNotFoundError):  # an editor's temporary file, say
            copy_file(source, root, path)
            copied.append(path)
    _undo_private_edits(source, root)
    if FILE_NAME not in live.files and os.path.lexists(source / FILE_NAME):  # it is read even if git ignores it
        copy_file(source, root, FILE_NAME)
    missing = live.missing_submodules
    return Tree(root, copied, source, commit=commit_of(source), untracked=live.untracked, missing_submodules=missing)


def _undo_private_edits(source: Path, root: Path) -> None:
    """Reverts edits hidden by skip-worktree or assume-unchanged. They are not in the change, and may hold secrets."""
    listing = ask_git(source, "ls-files", "--stage", "-v", "-z") or ""
    for id_, path in re.findall(r"(?:^|\0)[Sa-z] 100\d+ (\w+) 0\t([^\0]*)", listing):
        file = root / path
        if file.is_file() and file.resolve() == file:
            file.unlink()
            file.write_bytes(git_bytes(source, "cat-file", "blob", id_))
            file.chmod(0o755 if os.access(source / path, os.X_OK) else 0o644)


def _of_commit(source: Path, commit: str, scratch: Path) -> Tree:
    prefix = prefix_of(source)
    top = source.parents[prefix.count("/") - 1] if prefix else source
    try:
        checkout = check_out(top, commit, scratch / top.name)
    except GitError as error:
        raise UserError(f"The commit's files cannot be read ({error})", "Check the job's checkout step") from None
    for path in checkout.filtered:
        if (top / path).is_file():
            copy_file(top, scratch / top.name, path)
    files = [path.removeprefix(prefix) for path in checkout.files if path.startswith(prefix)]
    return Tree(
        scratch / top.name / prefix, files, source, commit=commit, missing_submodules=checkout.missing_under(prefix)
    )


def _add_submodule(found: Checkout, top: Path, path: str, commit: str, into: Path) -> None:
    try:
        inner = check_out(top / path, commit, into / path)
    except GitError:
        found.missing_submodules[path] = commit
        return
    found.files += [f"{path}/{name}" for name in inner.files]
    found.filtered += [f"{path}/{name}" for name in inner.filtered]
    found.missing_submodules |= {f"{path}/{name}": id_ for name, id_ in inner.missing_submodules.items()}
