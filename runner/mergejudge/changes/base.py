"""The base as a yardstick: which cases can be run there as they were."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

from mergejudge.changes.cases import task_of
from mergejudge.domain import Case, NoResult
from mergejudge.suites.repository import Repository
from mergejudge.suites.tree import content_id, is_lfs_pointer


@dataclass(frozen=True)
class Base:
    repository: Repository
    commit: str
    submodules: tuple[str, ...]  # its copy lacks their files
    has_other_workflow: bool  # which may name other models

    def twin(self, case: Case, head: Repository) -> Case | None:
        """The same case on the base. None where the change makes it another question.

        Raises NoResult where our copy of the base lacks what the case needs.
        """
        base = self.repository
        twins = self._by_task.get((case.group, task_of(case)), [])
        shared = {each.text for each in case.assertions}
        twin = max(twins, key=lambda twin: sum(each.text in shared for each in twin.assertions), default=None)
        if twin is None or self.has_other_workflow or base.config.judge != head.config.judge:
            return None
        if case.check:
            return twin if self._is_whole else _lacking()
        here, there = case.home, twin.home
        if here is None or there is None or case.notes != twin.notes or bool(case.offered) != bool(twin.offered):
            return None
        used = [*(twin.skill.files.values() if twin.skill else ()), *(found.source for found in twin.inputs)]
        is_alike = head.footprints.surroundings(here) == base.footprints.surroundings(there)
        if not is_alike or _inputs(case) != _inputs(twin):
            return None
        is_lacking = any(map(is_lfs_pointer, used)) or any(
            self._in_a_submodule(head, p) for p in head.footprints.of(here)
        )
        return _lacking() if is_lacking else twin

    @cached_property
    def _by_task(self) -> dict[object, list[Case]]:
        found: dict[object, list[Case]] = {}
        for case in self.repository.gating:
            if not case.gap:
                found.setdefault((case.group, task_of(case)), []).append(case)
        return found

    @cached_property
    def _is_whole(self) -> bool:
        tree = self.repository.tree
        attributes = "".join(tree.text(path) for path in tree.files if path.endswith(".gitattributes"))
        filters, files = set(re.findall(r"filter=(\S+)", attributes)), (tree.root / path for path in tree.files)
        is_filtered = filters - {"lfs"} or (filters and any(file.is_file() and is_lfs_pointer(file) for file in files))
        return not self.submodules and not is_filtered

    def _in_a_submodule(self, head: Repository, path: str) -> bool:
        return bool(self.submodules) and (head.tree.real(path) or "").startswith(self.submodules)


def _lacking() -> NoReturn:
    raise NoResult("the base cannot be run without its submodules or filtered files")


def _inputs(case: Case) -> dict[str, str]:
    return {found.path: content_id(found.source) for found in case.inputs if not found.is_the_skill}
