"""Tells whether a change adds or edits a test, from the test files of head and base."""

import posixpath
from functools import cache, cached_property

from mergejudge.cases.change import Change
from mergejudge.repo.declared.base import Declared
from mergejudge.repo.declared.files import declared_in, is_test_file
from mergejudge.results.test_result import TestResult


class EditedTests:
    def __init__(self, change: Change) -> None:
        self._change = change
        self._declared = cache(declared_in)
        self._keeps = cache(change.keeps)  # it reads the file on both sides, and is asked for every test

    def has(self, test: TestResult) -> bool:
        """In doubt, it does. Some new tests show only by their absence from the base's run."""
        base = self._change.base
        if base is None or test.file in self._moved.values():
            return False
        head = self._change.head
        is_placed = test.file is not None and test.file in head.tree
        for path in [test.file] if test.file and is_placed else self._changed_test_files:
            if self._keeps(path):
                continue
            before = self._declared(base.tree, path)
            after = self._declared(head.tree, path)
            if before is None or after is None:
                return True
            named = [each for each in before if each.name == test.name]
            if is_placed and not named:
                if path not in base.tree or any(each.name == test.name for each in after):
                    return True
                named = before  # its name is made at run time, so any test of the file may be the one
            if not _contents(named) <= _contents(after):
                return True
        return False

    def id_at_head(self, test: TestResult) -> str:
        """For a test of the base branch, whose file may have moved."""
        new_file = self._moved.get(test.file or "")
        return test.id.replace(test.file, new_file, 1) if test.file and new_file else test.id

    @cached_property
    def _moved(self) -> dict[str, str]:
        """The new path of each file that moved with no edit, by its old path."""
        before = self._change.base.states if self._change.base else {}
        after = self._change.head.states
        added = {(state, posixpath.basename(path)): path for path, state in after.items() if path not in before}
        by_content = {state: path for (state, _), path in added.items()}
        gone = ((path, state) for path, state in before.items() if path not in after and state in by_content)
        return {path: added.get((state, posixpath.basename(path)), by_content[state]) for path, state in gone}

    @cached_property
    def _changed_test_files(self) -> list[str]:
        base_files = self._change.base.tree.files if self._change.base else ()
        return [path for path in base_files if is_test_file(path) and not self._keeps(path)]


def _contents(tests: list[Declared]) -> set[object]:
    return {(test.title, test.body, test.marks) for test in tests}
