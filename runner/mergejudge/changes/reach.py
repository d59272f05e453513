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
        self._own_change = cache(self._find_own_change)

    def spares(self, case: Case) -> str | None:
        """The name under which a case is skipped, if it is. A check or a scenario can depend on any file."""
        return None if case.home is None or self._why(case.home) else case.group

    def affected(self, cases: Iterable[Case]) -> dict[str, str]:
        return {case.group: why for case in cases if case.home is not None and (why := self._why(case.home))}

    def only_the_workflow_affects(self, case: Case) -> bool:
        return case.home is not None and self._base.has_other_workflow and not self._own_change(case.home)

    def is_edited(self, folder: str) -> bool:
        before, after = (
            {name: content_id(tree.root / real) for name, real in tree.under(folder) if real}
            for tree in (self._base.repository.tree, self._head.tree)
        )
        return before != after

    def predates(self, problem: Problem) -> bool:
        return problem in self._base.repository.suite.problems and self._is_unchanged(problem.file)

    def is_out_of_reach(self, problem: Problem) -> bool:
        """Whether it hides only cases that the change cannot affect. Any change can break a check."""
        home = self._head.suite.homes.get(problem.file or "")
        return home is not None and not self._why(home)

    def _why(self, home: str) -> str | None:
        return self._own_change(home) or ("the gate's workflow changed" if self._base.has_other_workflow else None)

    def _find_own_change(self, home: str) -> str | None:
        base, head = self._base.repository.footprints, self._head.footprints
        if home not in base.names:
            return "it is new"
        changed = differences(base.of(home), head.of(home))
        return f"{some(changed)} changed" if changed else None

    def _is_unchanged(self, file: str | None) -> bool:
        trees = (self._base.repository.tree, self._head.tree)
        return file is not None and len({content_id(each.root / file) if file in each else "" for each in trees}) == 1
