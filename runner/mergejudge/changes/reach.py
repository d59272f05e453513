"""What a change can affect. In doubt, it can."""

from collections.abc import Iterable
from functools import cache

from mergejudge.changes.base import Base
from mergejudge.domain import Case, Problem
from mergejudge.suites.footprint import differences
from mergejudge.suites.repository import Repository
from mergejudge.suites.tree import content_id
from mergejudge.text import some


class Reach:
    def __init__(self, base: Base, head: Repository) -> None:
        self._base, self._head = base, head
        self._why = cache(self._find_why)

    def spares(self, case: Case) -> str | None:
        """The name under which a case is skipped, if it is. A check or a scenario can depend on any file."""
        head, base = self._head, self._base.repository
        if (folder := head.footprints.folder_of(case)) is not None:
            return None if self._why(folder) else head.shelf.names[folder]
        # Evals that lie apart from their skill may be about any.
        skills = {*head.shelf.folders, *base.shelf.folders}
        is_spared = case.kind == "task" and skills and self._is_unchanged(case.file) and not any(map(self._why, skills))
        return case.file if is_spared and case in base.gating else None

    def affected(self, cases: Iterable[Case]) -> dict[str, str]:
        folders = (self._head.footprints.folder_of(case) for case in cases)
        return {self._head.shelf.names[each]: why for each in folders if each is not None and (why := self._why(each))}

    def predates(self, problem: Problem) -> bool:
        folder = self._head.footprints.folder_at(problem.file or "")
        is_old = problem in self._base.repository.suite.problems and self._is_unchanged(problem.file)
        return is_old and (folder is None or not self._why(folder))

    def _find_why(self, folder: str) -> str | None:
        base, head = self._base.repository, self._head
        if self._base.has_other_workflow:
            return "the gate's workflow changed"
        if folder not in base.shelf.names or folder not in head.shelf.names:
            return "it is new"
        changed = differences(base.footprints.of(folder), head.footprints.of(folder))
        return f"{some(changed)} changed" if changed else None

    def _is_unchanged(self, file: str | None) -> bool:
        trees = (self._base.repository.tree, self._head.tree)
        return file is not None and len({content_id(each.root / file) if file in each else "" for each in trees}) == 1
