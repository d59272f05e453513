"""Which eval cases a change can affect. In doubt, it affects them."""

from functools import cache

from mergejudge.cases.base_branch import Base
from mergejudge.cases.change import Change
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.errors import NoResult
from mergejudge.core.text import some
from mergejudge.evals.base_case import base_case_of
from mergejudge.evals.case import EvalCase
from mergejudge.evals.discovery import gating_evals, runnable_tasks
from mergejudge.evals.footprint import differences, footprints_of
from mergejudge.repo.tree import Tree, file_state


class Affected:
    def __init__(self, change: Change, base: Base) -> None:
        self._change = change
        self._head = change.head
        self._base = base
        self._why = cache(self._find_why)
        self._state = cache(file_state)
        self.is_edited = cache(self._is_edited)
        self._old_gaps = {(case.file, case.own_id, case.gap) for case in gating_evals(base) if case.gap}
        self._with_tasks = {case.home for case in runnable_tasks(change.head)}

    def why_it_runs(self, case: EvalCase) -> str | None:
        """None for a case that can be skipped."""
        is_an_old_gap = (case.file, case.own_id, case.gap) in self._old_gaps and self._change.keeps(case.file)
        if is_an_old_gap and case.home in self._with_tasks and not self.is_edited(case.home):
            return None  # the skill's other cases stand for it
        return self._why(case.home, bool(case.offered))

    def affects_skill(self, home: str) -> bool:
        return self._why(home, False) is not None

    def is_unchanged(self, case: EvalCase) -> bool:
        """Whether it runs only because something near it changed, such as another case or the workflow."""
        try:
            on_base = base_case_of(case, self._head, self._base)
        except NoResult:
            return False
        if on_base is None or not self._change.base_inputs.keys().isdisjoint(("agent", "agent-model")):
            return False
        return self._all_it_rests_on(case, self._head) == self._all_it_rests_on(on_base, self._base)

    def _all_it_rests_on(self, case: EvalCase, side: Snapshot) -> object:
        files = {name: self._state(path) for name, path in (case.skill.files if case.skill else {}).items()}
        return [
            files,
            [self._state(each.source) for each in case.inputs],
            [each.model_dump(exclude={"line"}) for each in case.assertions],
            [skill.instructions for skill in case.offered],
            footprints_of(side).surroundings(case.home),
        ]

    def _is_edited(self, home: str) -> bool:
        def files_in(tree: Tree) -> object:
            return {name: self._state(tree.root / real) for name, real in tree.under(home) if real}

        return files_in(self._base.tree) != files_in(self._head.tree)

    def _find_why(self, home: str, with_other_skills: bool) -> str | None:
        base = footprints_of(self._base)
        head = footprints_of(self._head)
        if home not in base.names:
            return "it is new"
        if with_other_skills:
            changed = differences(base.of(home), head.of(home))
        else:
            changed = differences(base.own(home), head.own(home))
        if changed:
            return f"{some(changed)} changed"
        return "the gate's workflow changed" if self._change.edits_workflow else None


@cache
def affected_by(change: Change) -> Affected | None:
    """None without a base."""
    return Affected(change, change.base) if change.base else None
