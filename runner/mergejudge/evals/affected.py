"""What a change can affect. In doubt, it can."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from mergejudge.cases.base_branch import Base
from mergejudge.cases.case import Case
from mergejudge.cases.snapshot import Repository
from mergejudge.core.errors import NoResult, Problem
from mergejudge.core.text import some
from mergejudge.evals.footprint import differences
from mergejudge.repo.tree import content_id
from mergejudge.sandbox.archive import mode_of


class Reach:
    def __init__(self, base: Base, head: Repository) -> None:
        self._base, self._head = base, head
        self._why, self.is_edited = cache(self._find_why), cache(self._is_edited)
        self._state = cache(_state)
        self._old_gaps = {(case.file, case.own_id, case.gap) for case in base.repository.gating if case.gap}
        self._with_tasks = {case.home for case in head.gating if case.kind == "task" and not case.gap}

    def why_it_runs(self, case: Case) -> str | None:
        """None for one that is skipped."""
        if case.home is None:
            return "a check or a scenario can depend on any file"
        is_an_old_gap = (case.file, case.own_id, case.gap) in self._old_gaps and self._is_unchanged(case.file)
        if is_an_old_gap and case.home in self._with_tasks and not self.is_edited(case.home):
            return None  # the skill's other cases stand for it
        return self._why(case.home, bool(case.offered))

    def affected(self, cases: Iterable[Case]) -> dict[str, str]:
        return {case.group: why for case in cases if case.home is not None and (why := self.why_it_runs(case))}

    def leaves_alone(self, case: Case) -> bool:
        """Whether it runs only because something near it changed, such as another case or the workflow."""
        try:
            base_case = self._base.base_case(case, self._head) if case.home is not None else None
        except NoResult:
            return False
        is_same_agent = self._base.replaced_inputs.keys().isdisjoint(("agent", "agent-model"))
        return bool(
            base_case and is_same_agent and self._material(case, self._head) == self._material(base_case, self._before)
        )

    def predates(self, problem: Problem) -> bool:
        return problem in self._before.suite.problems and self._is_unchanged(problem.file)

    def is_out_of_reach(self, problem: Problem) -> bool:
        """Whether it hides only cases of a skill that the change leaves alone. Any change can break a check."""
        home = self._head.suite.homes.get(problem.file or "")
        return home is not None and not self._why(home, False)

    @property
    def _before(self) -> Repository:
        return self._base.repository

    def _material(self, case: Case, side: Repository) -> object:
        files = {name: self._state(path) for name, path in (case.skill.files if case.skill else {}).items()}
        return [
            files,
            [self._state(found.source) for found in case.inputs],
            [each.model_dump(exclude={"line"}) for each in case.assertions],
            [skill.instructions for skill in case.offered],
            side.footprints.surroundings(case.home or ""),
        ]

    def _is_edited(self, home: str) -> bool:
        before, after = (
            {name: self._state(tree.root / real) for name, real in tree.under(home) if real}
            for tree in (self._before.tree, self._head.tree)
        )
        return before != after

    def _find_why(self, home: str, with_rivals: bool) -> str | None:
        base, head = self._before.footprints, self._head.footprints
        if home not in base.names:
            return "it is new"
        if changed := differences(*(side.of(home) if with_rivals else side.own(home) for side in (base, head))):
            return f"{some(changed)} changed"
        return "the gate's workflow changed" if self._base.has_other_workflow else None

    def _is_unchanged(self, file: str | None) -> bool:
        trees = (self._before.tree, self._head.tree)
        return file is not None and len({content_id(each.root / file) if file in each else "" for each in trees}) == 1


def _state(file: Path) -> tuple[str, int]:
    return content_id(file), mode_of(file)
