"""The base branch: a copy of its files, and which cases can be run there as they were."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NoReturn, Self

from mergejudge.cases.case import Case
from mergejudge.cases.comparison import meaning_of, task_of
from mergejudge.cases.snapshot import Repository
from mergejudge.core.config import Config, SandboxConfig
from mergejudge.core.errors import NoResult
from mergejudge.core.git import GitError, ask_git, commit_of, git, prefix_of
from mergejudge.core.text import some
from mergejudge.evals.footprint import differences
from mergejudge.repo.copies import check_out, copy_file, without_filters
from mergejudge.repo.tree import Tree, content_id
from mergejudge.results.manifest import digest

_NAMES = ("--name-only", "--relative", "-z")


@dataclass(frozen=True)
class Base:
    repository: Repository
    commit: str
    top: Tree  # from the repository's top, where the workflows are
    missing_submodules: dict[str, str]  # those that only the base lacks, each with its commit
    missing_files: frozenset[str]  # changed ones that git filters, so that we have only what it stores
    has_other_workflow: bool = False  # which may name other models
    replaced_inputs: dict[str, str] = field(default_factory=dict)  # the base's values of those that the change edits

    @classmethod
    def check_out(cls, head: Repository, ref: str, scratch: Path) -> Self:
        """The commit where the head left `ref`. Raises GitError and UserError."""
        source = head.tree.source
        top, prefix = Path(git(source, "rev-parse", "--show-toplevel")), prefix_of(source)
        if (tip := commit_of(top, ref)) is None:
            raise GitError("there is no such commit here")
        heads = filter(None, (head.tree.commit or "HEAD", commit_of(top, "MERGE_HEAD")))  # a merge may be under way
        commit = ask_git(top, "merge-base", tip, *heads) or tip
        checkout = check_out(top, commit, scratch / top.name)
        (root := scratch / top.name / prefix).mkdir(parents=True, exist_ok=True)

        def inside(paths: list[str]) -> list[str]:
            return [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]

        missing_files = _take_unchanged(inside(checkout.filtered), inside(checkout.files), head.tree, commit, root)
        submodules = checkout.missing_under(prefix)
        on_both_sides = {path: submodules.pop(path) for path in head.tree.missing_submodules if path in submodules}
        tree = Tree(root, inside(checkout.files), source, commit=commit, missing_submodules=on_both_sides)
        whole = Tree(scratch / top.name, checkout.files, top, commit=commit)
        return cls(Repository(tree, head.check_dir), commit, whole, submodules, missing_files)

    @property
    def is_whole(self) -> bool:
        return not (self.missing_submodules or self.missing_files)

    def lacks(self, path: str) -> bool:
        return path in self.missing_files or any(path.startswith(f"{each}/") for each in self.missing_submodules)

    def with_its_own_scripts(self) -> Config:
        """The local sandbox can run an agent's script from the user's folder, where it is the head's."""
        config, tree = self.repository.config, self.repository.tree

        def in_the_copy(found: re.Match[str]) -> str:
            path = found[1].strip("/")
            return str(tree.root) + found[1] if tree.under(path) else found[0]

        command = re.sub(
            rf"{re.escape(str(tree.source))}((?:/[\w./-]*)?)(?![\w.-])", in_the_copy, config.agent.command or ""
        )
        return config.model_copy(update={"agent": config.agent.model_copy(update={"command": command or None})})

    def base_case(self, case: Case, head: Repository) -> Case | None:
        """The same case on the base, with the base's skill and settings. None where the case is new or rewritten.

        Raises NoResult where our copy of the base lacks what the case needs.
        """
        alike = self._by_task.get(task_of(case), [])
        # A skill that was moved has left its old folder behind.
        moved = [each for each in alike if each.home is not None and each.home not in head.footprints.names]
        same_name = [each for each in moved if each.group == case.group]
        base_cases = [each for each in alike if each.home == case.home] or same_name or moved
        own = {meaning_of(each): each for each in case.assertions}
        base_case = max(
            base_cases,
            key=lambda base_case: sum(meaning_of(each) in own for each in base_case.assertions),
            default=None,
        )
        if base_case is None:
            return None
        # In the head's words, where only their layout differs.
        texts = [own.get(meaning_of(each), each).text for each in base_case.assertions]
        assertions = [
            each.model_copy(update={"text": text}) for each, text in zip(base_case.assertions, texts, strict=True)
        ]
        base_case = base_case.model_copy(update={"assertions": assertions})
        if case.check:
            return base_case if self.is_whole else _lacking()
        if case.home is None or bool(case.offered) != bool(base_case.offered) or _inputs(case) != _inputs(base_case):
            return None
        if any(self.lacks(head.tree.real(path) or "") for path in head.footprints.of(case.home)):
            _lacking()
        if unreachable := self._changed_beyond_our_reach(case, base_case, head):
            raise NoResult(f"the base's agent would meet the head's version of {some(unreachable)}")
        return base_case.model_copy(update={"notes": case.notes, "player": case.player})  # one judge grades both alike

    def _changed_beyond_our_reach(self, case: Case, base_case: Case, head: Repository) -> list[str]:
        """Files under depends_on that may act through an image, a service or a program that the job made of them."""
        sandbox, command = head.config.sandbox_for(case.group), head.config.agent.command
        if command and str(head.tree.source) in command:
            return []  # see with_its_own_scripts
        is_installed = command and "MERGEJUDGE_SKILL_DIR" not in command
        if not (is_installed or sandbox.network or sandbox.image != SandboxConfig().image):
            return []
        given = {*(case.skill.files.values() if case.skill else ()), *(found.source for found in case.inputs)}
        changed = differences(
            self.repository.footprints.tools(base_case.home or ""), head.footprints.tools(case.home or "")
        )
        return [path for path in changed if head.tree.root / path not in given]

    @cached_property
    def _by_task(self) -> dict[object, list[Case]]:
        found: dict[object, list[Case]] = {}
        for case in self.repository.suite.cases:
            if not case.gap:
                found.setdefault(task_of(case), []).append(case)
        return found


def _take_unchanged(filtered: list[str], files: list[str], head: Tree, commit: str, root: Path) -> frozenset[str]:
    """A filter or a conversion of line endings makes equal files differ, so those come from the head.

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
    return _in_any_line_ending(old) == _in_any_line_ending(new)


def changed_since(commit: str, head: Tree) -> list[str]:
    """The files that the head's commit changes."""
    names = git(head.source, "diff-tree", "-r", *_NAMES, commit, head.commit or "HEAD")
    return list(filter(None, names.split("\0")))


def _lacking() -> NoReturn:
    raise NoResult("the base cannot be run without its own version of a submodule or a filtered file")


def _inputs(case: Case) -> dict[str, str]:
    return {found.path: _in_any_line_ending(found.source) for found in case.inputs if not found.is_the_skill}


def _in_any_line_ending(file: Path) -> str:
    content = file.read_bytes()
    return digest(content.replace(b"\r\n", b"\n")) if b"\r\n" in content and b"\0" not in content else content_id(file)
