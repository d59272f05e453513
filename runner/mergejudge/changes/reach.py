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
        return None if case.home is None or self._why(case.home) else case.group

    def affected(self, cases: Iterable[Case]) -> dict[str, str]:
        return {case.group: why for case in cases if case.home is not None and (why := self._why(case.home))}

    def predates(self, problem: Problem) -> bool:
        home = self._head.suite.homes.get(problem.file or "")
        is_old = problem in self._base.repository.suite.problems and self._is_unchanged(problem.file)
        return is_old and (home is None or not self._why(home))

    def _find_why(self, home: str) -> str | None:
        base, head = self._base.repository.footprints, self._head.footprints
        if self._base.has_other_workflow:
            return "the gate's workflow changed"
        if home not in base.names:
            return "it is new"
        changed = differences(base.of(home), head.of(home))
        return f"{some(changed)} changed" if changed else None

    def _is_unchanged(self, file: str | None) -> bool:
        trees = (self._base.repository.tree, self._head.tree)
        return file is not None and len({content_id(each.root / file) if file in each else "" for each in trees}) == 1
