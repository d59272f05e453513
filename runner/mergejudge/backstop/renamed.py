"""Finds the tested projects whose folders a change renames, so that their files are compared with their old selves."""

from collections import Counter, defaultdict
from functools import cache

from mergejudge.backstop.detection.detected import Detected
from mergejudge.backstop.detection.layout import by_project, nearest, relative, resolve
from mergejudge.backstop.discovery import MAX_DETECTED, detected_in
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import Backstop
from mergejudge.repo.declared.files import test_files

_Project = tuple[str, str]  # its language and its folder


class Renames:
    def __init__(self, base: Snapshot, head: Snapshot) -> None:
        self._base = base
        self._head = head
        self._new_folders = _renamed_folders(base, head)
        self._old_folders = {new: old for old, new in self._new_folders.items()}

    @staticmethod
    @cache
    def between(base: Snapshot, head: Snapshot) -> "Renames":
        return Renames(base, head)

    def new_path(self, path: str) -> str:
        """Where a path of the base branch is now, or would be."""
        moved = _translated(path, self._new_folders)
        return path if moved == path or path in self._head.tree or moved in self._base.tree else moved

    def old_path(self, path: str) -> str:
        """Where a path of the head was, or would have been."""
        moved = _translated(path, self._old_folders)
        return path if moved == path or path in self._base.tree or moved in self._head.tree else moved

    def on_base(self, backstop: Backstop) -> Backstop | None:
        """The base branch's suite that a detected one was, before its folder was renamed."""
        old = self._old_folders.get(resolve("", backstop.dir))
        tools = {each.tool for each in detected_in(self._head) if each.backstop == backstop}
        return next(
            (each.backstop for each in detected_in(self._base) if each.folder == old and each.tool in tools), None
        )

    def lost_suites(self) -> list[Detected]:
        """The detected suites that ran on the base branch, and whose tests no suite of the same tool runs now."""
        running = detected_in(self._head)[:MAX_DETECTED]
        names = {suite.name for suite in running}
        kept = {(each.tool, self._old_folders.get(member, member)) for each in running for member in each.members}
        return [
            suite
            for suite in detected_in(self._base)[:MAX_DETECTED]
            if suite.name not in names and any((suite.tool, member) not in kept for member in suite.members)
        ]


def projects_in(snapshot: Snapshot) -> set[_Project]:
    return {(suite.language, member) for suite in detected_in(snapshot) for member in suite.members}


def _translated(path: str, folders: dict[str, str]) -> str:
    folder = nearest(path, folders) if folders else None
    return path if folder is None else resolve(folders[folder], relative(path, folder))


def _renamed_folders(base: Snapshot, head: Snapshot) -> dict[str, str]:
    """A project that is gone became the new one that has most of its test files. The others then count as deleted."""
    before, after = projects_in(base), projects_in(head)
    if not (before - after and after - before):
        return {}
    old_tests = by_project((path for path in test_files(base.tree) if path not in head.tree), {f for _, f in before})
    new_tests = by_project((path for path in test_files(head.tree) if path not in base.tree), {f for _, f in after})
    having = defaultdict(list)
    for language, folder in sorted(after - before):
        for path in new_tests.get(folder, ()):
            having[language, relative(path, folder)].append((folder, head.tree.text(path)))
    renamed: dict[str, str] = {}
    for language, folder in sorted(before - after):
        paths = old_tests.get(folder, [])
        shared, identical = Counter[str](), Counter[str]()
        for path in paths:
            for new, text in having[language, relative(path, folder)]:
                shared[new] += 1
                identical[new] += text == base.tree.text(path)
        fitting = [new for new in shared if 2 * shared[new] > len(paths) and new not in renamed.values()]
        if fitting:
            renamed[folder] = max(fitting, key=lambda new: (identical[new], shared[new]))
    return renamed
