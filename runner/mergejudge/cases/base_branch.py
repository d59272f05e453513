"""The base branch: a private copy of the commit that the change branched from."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import Config, load_config
from mergejudge.core.errors import NoResult
from mergejudge.core.git import GitError, ask_git, commit_of, git, prefix_of
from mergejudge.repo.copies import check_out, copy_file, without_filters
from mergejudge.repo.tree import Tree, content_id
from mergejudge.results.manifest import digest

_NAMES = ("--name-only", "--relative", "-z")


@dataclass(frozen=True, eq=False)
class Base(Snapshot):
    commit: str
    top: Tree  # the whole repository, since the workflows are at its top level
    missing_submodules: dict[str, str]  # path -> commit, for the submodules that only the base lacks
    missing_files: frozenset[str]  # changed files behind a git filter such as LFS, whose old content we lack

    @classmethod
    def check_out(cls, head: Snapshot, ref: str, scratch: Path) -> Self:
        """Copies the merge base of the head and `ref` into `scratch`. Raises GitError and UserError."""
        source = head.tree.source
        top = Path(git(source, "rev-parse", "--show-toplevel"))
        prefix = prefix_of(source)
        tip = commit_of(top, ref)
        if tip is None:
            raise GitError("there is no such commit here")
        heads = filter(None, (head.tree.commit or "HEAD", commit_of(top, "MERGE_HEAD")))  # a merge may be under way
        commit = ask_git(top, "merge-base", tip, *heads) or tip
        checkout = check_out(top, commit, scratch / top.name)
        root = scratch / top.name / prefix
        root.mkdir(parents=True, exist_ok=True)

        def inside(paths: list[str]) -> list[str]:
            return [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]

        missing_files = _copy_unchanged(inside(checkout.filtered), inside(checkout.files), head.tree, commit, root)
        submodules = checkout.missing_under(prefix)
        on_both_sides = {path: submodules.pop(path) for path in head.tree.missing_submodules if path in submodules}
        tree = Tree(root, inside(checkout.files), source, commit=commit, missing_submodules=on_both_sides)
        top_tree = Tree(scratch / top.name, checkout.files, top, commit=commit)
        return cls(tree, load_config(root), head.scope, commit, top_tree, submodules, missing_files)

    @property
    def is_whole(self) -> bool:
        return not (self.missing_submodules or self.missing_files)

    def lacks(self, path: str) -> bool:
        return path in self.missing_files or any(path.startswith(f"{each}/") for each in self.missing_submodules)

    def with_its_own_scripts(self) -> Config:
        """The configuration, with the paths in the agent's command pointing into our copy of the base.

        In the local sandbox, an absolute path into the user's checkout would run the head's version of a script.
        """
        config = self.config
        tree = self.tree

        def in_the_copy(found: re.Match[str]) -> str:
            path = found[1].strip("/")
            return str(tree.root) + found[1] if tree.under(path) else found[0]

        command = re.sub(
            rf"{re.escape(str(tree.source))}((?:/[\w./-]*)?)(?![\w.-])", in_the_copy, config.agent.command or ""
        )
        return config.model_copy(update={"agent": config.agent.model_copy(update={"command": command or None})})


class IncompleteBase(NoResult):
    def __init__(self) -> None:
        super().__init__(
            "the base branch cannot be run, because its version of a submodule or of a file behind a git filter"
            " (such as Git LFS) is not available"
        )


def _copy_unchanged(filtered: list[str], files: list[str], head: Tree, commit: str, root: Path) -> frozenset[str]:
    """Copies unchanged files from the head, where a git filter or other line endings would make them look changed.

    Returns the filtered files that did change.
    """
    shared = set(files).intersection(head.files)
    converted = {path for path in shared if _differs_in_line_endings_alone(root / path, head.root / path)}
    if not (converted or filtered):
        return frozenset()
    on_disk = git(head.source, *without_filters(head.source), "diff-index", *_NAMES, commit)
    changed = {*on_disk.split("\0"), *changed_since(commit, head)}  # a submodule stands for all its files
    candidates = converted | shared.intersection(filtered)
    same = {path for path in candidates if changed.isdisjoint([path, *map(str, PurePosixPath(path).parents)])}
    same |= {path for path in shared.intersection(filtered) if content_id(root / path) == content_id(head.root / path)}
    for path in same:
        copy_file(head.root, root, path)
    return frozenset(filtered) - same


def _differs_in_line_endings_alone(old: Path, new: Path) -> bool:
    if old.is_symlink() or new.is_symlink() or old.stat().st_size == new.stat().st_size:
        return False
    return id_in_any_line_ending(old) == id_in_any_line_ending(new)


def changed_since(commit: str, head: Tree) -> list[str]:
    """The files that the head's commit changes."""
    names = git(head.source, "diff-tree", "-r", *_NAMES, commit, head.commit or "HEAD")
    return list(filter(None, names.split("\0")))


def id_in_any_line_ending(file: Path) -> str:
    content = file.read_bytes()
    return digest(content.replace(b"\r\n", b"\n")) if b"\r\n" in content and b"\0" not in content else content_id(file)
