"""The base as a yardstick: which cases can be run there as they were."""

from dataclasses import dataclass
from functools import cached_property

from mergejudge.changes.cases import task_of
from mergejudge.domain import Case
from mergejudge.suites.repository import Repository
from mergejudge.suites.tree import content_id, is_lfs_pointer


@dataclass(frozen=True)
class Base:
    repository: Repository
    commit: str
    submodules: tuple[str, ...]  # its copy lacks their files
    has_other_workflow: bool  # which may name other models

    def twin(self, case: Case, head: Repository) -> Case | None:
        """The same case on the base. None where a failure there could have another cause than the base itself."""
        base = self.repository
        twins = self._by_task.get((case.skill and case.skill.name, task_of(case)), [])
        shared = {each.text for each in case.assertions}
        twin = max(twins, key=lambda twin: sum(each.text in shared for each in twin.assertions), default=None)
        if twin is None or self.has_other_workflow or base.config.judge != head.config.judge:
            return None
        if case.check:
            return twin if self._is_whole else None
        here, there = head.footprints.folder_of(case), base.footprints.folder_of(twin)
        if here is None or there is None or twin.skill is None or case.notes != twin.notes:
            return None
        used = [*twin.skill.files.values(), *(found.source for found in twin.inputs)]
        is_alike = (
            head.footprints.surroundings(here) == base.footprints.surroundings(there)
            and _inputs(case) == _inputs(twin)
            and not any(map(is_lfs_pointer, used))
            and not any(self._in_a_submodule(head, path) for path in head.footprints.of(here))
        )
        return twin if is_alike else None

    @cached_property
    def _by_task(self) -> dict[object, list[Case]]:
        found: dict[object, list[Case]] = {}
        for case in self.repository.gating:
            if not case.gap:
                found.setdefault((case.skill and case.skill.name, task_of(case)), []).append(case)
        return found

    @cached_property
    def _is_whole(self) -> bool:
        tree = self.repository.tree
        attributes = (tree.text(path) for path in tree.files if path.endswith(".gitattributes"))
        return not self.submodules and not any("filter=" in text for text in attributes)

    def _in_a_submodule(self, head: Repository, path: str) -> bool:
        return bool(self.submodules) and (head.tree.real(path) or "").startswith(self.submodules)


def _inputs(case: Case) -> dict[str, str]:
    return {found.path: content_id(found.source) for found in case.inputs if not found.is_the_skill}
