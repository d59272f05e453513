"""Which files of a folder the gate may read: never ignored ones, and never its own earlier results."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from mergejudge.core.errors import UserError
from mergejudge.core.git import GitError, ask_git, git

SUBMODULE_MODE = "160000"
RUN_LOG = "qa/semantic-eval-run.log"
RUN_MANIFEST = "qa/semantic-eval-manifest.json"
_OUR_LOG = b'{"schema_version": 1, "stepId": '
_NEVER_SOURCE = frozenset({".git", "node_modules", ".venv", "venv", ".tox", "__pycache__"})


def list_files(root: Path) -> tuple[list[str], list[str], dict[str, str]]:
    """The files that git tracks, those that it would add, and the submodules that are not checked out.

    Outside a repository, all files are of the second kind.
    """
    if is_in_repository(root):
        tracked, others, missing = _from_git(root)
    else:
        tracked, others, missing = [], list(_walk(root, "", [("", _rules_from_above(root))])), {}

    @cache
    def is_behind_a_link(folder: str) -> bool:
        return bool(folder) and ((root / folder).is_symlink() or is_behind_a_link(posixpath.dirname(folder)))

    @cache
    def is_our_output(folder: str) -> bool:
        return bool(folder) and (is_run_folder(root / folder) or is_our_output(posixpath.dirname(folder)))

    return (
        [name for name in tracked if not is_behind_a_link(posixpath.dirname(name))],
        [name for name in others if not is_our_output(posixpath.dirname(name))],
        missing,
    )


def is_in_repository(root: Path) -> bool:
    """False for a folder that the repository around it ignores. Raises UserError where git cannot open it."""
    try:
        git(root, "rev-parse", "--show-toplevel")
    except GitError as error:
        if top := next((folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), None):
            fix = "Without git we cannot tell which files are private, so repair the repository or install git"
            raise UserError(f"git cannot open the repository in {top} ({error})", fix) from None
        return False
    return (root / ".git").exists() or ask_git(root, "check-ignore", "--quiet", str(root)) is None


def is_run_folder(folder: Path) -> bool:
    """By how its files start, since Forge's have the same names. A run that was killed has only its log."""
    if (folder / RUN_MANIFEST).is_file():
        return b'"kind": "mergejudge"' in _start_of(folder / RUN_MANIFEST)
    return (folder / RUN_LOG).is_file() and _OUR_LOG.startswith(_start_of(folder / RUN_LOG)[: len(_OUR_LOG)])


def ignore_rules(lines: Iterable[str]) -> GitIgnoreSpec:
    """Like git, it passes over a line that is no valid pattern."""
    patterns: list[GitIgnoreSpecPattern] = []
    for line in lines:
        with suppress(ValueError):
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)


def _start_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(200)


def _from_git(root: Path) -> tuple[list[str], list[str], dict[str, str]]:
    tracked: list[str] = []
    others: list[str] = []
    missing: dict[str, str] = {}
    try:
        listing = git(root, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
    except GitError as error:
        raise UserError(f"git cannot list the files in {root} ({error})", "Repair the repository") from None
    for entry in filter(None, listing.split("\0")):
        name, is_untracked = entry[2:].rstrip("/"), entry[0] == "?"
        path = root / name
        if path.is_symlink() or path.is_file():
            (others if is_untracked else tracked).append(name)
        elif not is_untracked and (path / ".git").exists():  # a submodule, and no other clone or work tree
            inner_tracked, inner_others, inner_missing = _from_git(path)
            tracked += [f"{name}/{inner}" for inner in inner_tracked]
            others += [f"{name}/{inner}" for inner in inner_others]
            missing |= {f"{name}/{inner}": commit for inner, commit in inner_missing.items()}
        elif not is_untracked and path.is_dir():
            about = (ask_git(root, "ls-files", "--stage", "--", f":(literal){name}") or "").split()
            missing |= {name: about[1]} if about[:1] == [SUBMODULE_MODE] else {}
    return tracked, others, missing


def _rules_from_above(root: Path) -> GitIgnoreSpec:
    """Of the folders above the root, the patterns that hold at any depth. Not those that ignore the root itself."""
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
        name = folder + path.name + "/" * is_folder
        answers = (spec.check_file(name.removeprefix(home)).include for home, spec in rules)
        if path.name in _NEVER_SOURCE or next((each for each in answers if each is not None), False):
            continue
        if is_folder:
            yield from _walk(root, name, rules)
        elif path.is_symlink() or path.is_file():
            yield name
