"""Lists the files of a folder that mergejudge may read. Ignored files and its own earlier results are left out."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from mergejudge.core.errors import UserError
from mergejudge.core.git import GitError, ask_git, git

SUBMODULE_MODE = "160000"
RUN_LOG = "qa/semantic-eval-run.log"
RUN_MANIFEST = "qa/semantic-eval-manifest.json"
_OUR_LOG = b'{"schema_version": 1, "stepId": '
_NEVER_SOURCE = frozenset({".git", "node_modules", ".venv", "venv", ".tox", "__pycache__"})


class FileList(NamedTuple):
    tracked: list[str]
    untracked: list[str]  # but not ignored
    missing_submodules: dict[str, str]  # those that are not checked out: path -> commit


def list_files(root: Path) -> FileList:
    """Outside a git repository, every file counts as untracked."""
    if is_in_repository(root):
        found = _from_git(root)
    else:
        found = FileList([], list(_walk(root, "", [("", _rules_from_above(root))])), {})

    @cache
    def is_behind_a_link(folder: str) -> bool:
        return bool(folder) and ((root / folder).is_symlink() or is_behind_a_link(posixpath.dirname(folder)))

    @cache
    def is_our_output(folder: str) -> bool:
        return bool(folder) and (is_run_folder(root / folder) or is_our_output(posixpath.dirname(folder)))

    return FileList(
        [name for name in found.tracked if not is_behind_a_link(posixpath.dirname(name))],
        [name for name in found.untracked if not is_our_output(posixpath.dirname(name))],
        found.missing_submodules,
    )


def is_in_repository(root: Path) -> bool:
    """False for a folder that the repository around it ignores. Raises UserError if git cannot open the repository."""
    try:
        git(root, "rev-parse", "--show-toplevel")
    except GitError as error:
        top = next((folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), None)
        if top:
            fix = "Repair the repository or install git, which is needed to tell which files are private"
            raise UserError(f"git cannot open the repository in {top} ({error})", fix) from None
        return False
    return (root / ".git").exists() or ask_git(root, "check-ignore", "--quiet", str(root)) is None


def is_run_folder(folder: Path) -> bool:
    """Looks inside the files, because Forge writes files with the same names. A run that was killed has only a log."""
    if (folder / RUN_MANIFEST).is_file():
        return b'"kind": "mergejudge"' in _start_of(folder / RUN_MANIFEST)
    return (folder / RUN_LOG).is_file() and _OUR_LOG.startswith(_start_of(folder / RUN_LOG)[: len(_OUR_LOG)])


def ignore_rules(lines: Iterable[str]) -> GitIgnoreSpec:
    """Skips invalid patterns, as git does."""
    patterns: list[GitIgnoreSpecPattern] = []
    for line in lines:
        with suppress(ValueError, re.error):
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)


def _start_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(200)


def _from_git(root: Path) -> FileList:
    try:
        listing = git(root, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
    except GitError as error:
        raise UserError(f"git cannot list the files in {root} ({error})", "Repair the repository") from None
    found = FileList([], [], {})
    for entry in filter(None, listing.split("\0")):
        is_tracked = entry[0] != "?"
        name = entry[2:].rstrip("/")
        path = root / name
        if path.is_symlink() or path.is_file():
            (found.tracked if is_tracked else found.untracked).append(name)
        elif is_tracked and (path / ".git").exists():  # a submodule; another clone or work tree would be untracked
            inner = _from_git(path)
            found.tracked.extend(f"{name}/{each}" for each in inner.tracked)
            found.untracked.extend(f"{name}/{each}" for each in inner.untracked)
            for each, commit in inner.missing_submodules.items():
                found.missing_submodules[f"{name}/{each}"] = commit
        elif is_tracked and path.is_dir():
            fields = (ask_git(root, "ls-files", "--stage", "--", f":(literal){name}") or "").split()
            if fields[:1] == [SUBMODULE_MODE]:
                found.missing_submodules[name] = fields[1]
    return found


def _rules_from_above(root: Path) -> GitIgnoreSpec:
    """The parent folders' ignore patterns that apply at any depth, except those that would ignore the root itself."""
    lines: list[str] = []
    for folder in root.parents:
        inner = f"{root.relative_to(folder)}/"
        anywhere = (line for line in _ignore_lines(folder) if "/" not in line.removeprefix("**/").rstrip("/"))
        lines[:0] = [line for line in anywhere if not ignore_rules([line]).match_file(inner)]
        if (folder / ".git").exists():
            break
    return ignore_rules(lines)


def _ignore_lines(folder: Path) -> list[str]:
    file = folder / ".gitignore"
    return file.read_text(encoding="utf-8-sig", errors="replace").splitlines() if file.is_file() else []


def _walk(root: Path, folder: str, rules: list[tuple[str, GitIgnoreSpec]]) -> Iterator[str]:
    """`folder` is empty or ends in a slash. `rules` are those of the folders above it, the nearest first."""
    place = root / folder
    if (place / "CACHEDIR.TAG").is_file():
        return
    if lines := _ignore_lines(place):
        rules = [(folder, ignore_rules(lines)), *rules]
    for path in place.iterdir():
        is_folder = path.is_dir() and not path.is_symlink()
        name = f"{folder}{path.name}/" if is_folder else folder + path.name
        if path.name in _NEVER_SOURCE or _is_ignored(name, rules):
            continue
        if is_folder:
            yield from _walk(root, name, rules)
        elif path.is_symlink() or path.is_file():
            yield name


def _is_ignored(name: str, rules: list[tuple[str, GitIgnoreSpec]]) -> bool:
    """The nearest .gitignore with a matching pattern decides."""
    for folder, spec in rules:
        is_ignored = spec.check_file(name.removeprefix(folder)).include
        if is_ignored is not None:
            return is_ignored
    return False
