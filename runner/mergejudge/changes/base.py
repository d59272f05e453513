"""The base branch: a copy of its files, and which cases can be run there as they were."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NoReturn, Self

from mergejudge.changes.cases import task_of
from mergejudge.domain import Case, NoResult
from mergejudge.git import GitError, ask_git, commit_of, git, prefix_of
from mergejudge.suites.repository import Repository
from mergejudge.suites.snapshot import check_out, copy_file, without_filters
from mergejudge.suites.tree import Tree, content_id


@dataclass(frozen=True)
class Base:
    repository: Repository
    commit: str
    top: Tree  # from the repository's top, where the workflows are
    missing_submodules: dict[str, str]  # each with the commit that is not at hand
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
        commit = ask_git(top, "merge-base", tip, head.tree.commit or "HEAD") or tip
        checkout = check_out(top, commit, scratch / top.name)
        (root := scratch / top.name / prefix).mkdir(parents=True, exist_ok=True)

        def inside(paths: list[str]) -> list[str]:
            return [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]

        missing_files = _take_filtered_files(inside(checkout.filtered), head.tree, commit, root)
        missing = checkout.missing_submodules
        submodules = {path: missing[prefix + path] for path in inside(list(missing))}
        tree = Tree(root, inside(checkout.files), source, commit=commit)
        whole = Tree(scratch / top.name, checkout.files, top, commit=commit)
        return cls(Repository(tree, head.check_dir), commit, whole, submodules, missing_files)

    @property
    def is_whole(self) -> bool:
        return not (self.missing_submodules or self.missing_files)

    def lacks(self, path: str) -> bool:
        return path in self.missing_files or any(path.startswith(f"{each}/") for each in self.missing_submodules)

    def twin(self, case: Case, head: Repository) -> Case | None:
        """The same case on the base, with the base's skill and settings. None where the case is new or rewritten.

        Raises NoResult where our copy of the base lacks what the case needs.
        """
        alike = self._by_task.get(task_of(case), [])
        groups = set(head.footprints.names.values())
        # A skill that was renamed has left its old name behind.
        twins = [each for each in alike if each.group == case.group] or [e for e in alike if e.group not in groups]
        shared = {each.text for each in case.assertions}
        twin = max(twins, key=lambda twin: sum(each.text in shared for each in twin.assertions), default=None)
        if twin is None:
            return None
        if case.check:
            return twin if self.is_whole else _lacking()
        if case.home is None or bool(case.offered) != bool(twin.offered) or _inputs(case) != _inputs(twin):
            return None
        if any(self.lacks(head.tree.real(path) or "") for path in head.footprints.of(case.home)):
            _lacking()
        return twin.model_copy(update={"notes": case.notes, "player": case.player})  # one judge grades both alike

    @cached_property
    def _by_task(self) -> dict[object, list[Case]]:
        found: dict[object, list[Case]] = {}
        for case in self.repository.gating:
            if not case.gap:
                found.setdefault(task_of(case), []).append(case)
        return found


def _take_filtered_files(paths: list[str], head: Tree, commit: str, root: Path) -> frozenset[str]:
    """Those that did not change are copied from the head. Returns the others."""
    if not paths:
        return frozenset()
    names = ["diff-index", "--name-only", "--relative", "-z", commit]
    changed = set(git(head.source, *without_filters(head.source), *names).split("\0"))
    same = {p for p in paths if p in head and (p not in changed or content_id(root / p) == content_id(head.root / p))}
    for path in same:
        copy_file(head.root, root, path)
    return frozenset(paths) - same


def _lacking() -> NoReturn:
    raise NoResult("the base cannot be run without its own version of a submodule or a filtered file")


def _inputs(case: Case) -> dict[str, str]:
    return {found.path: content_id(found.source) for found in case.inputs if not found.is_the_skill}
