"""Which test files an edit can affect, and which files a test can use. It goes by the names that files mention."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from mergejudge.backstop.proof.edits import Edits, FileEdit
from mergejudge.backstop.proof.languages import GO, JAVASCRIPT, Language, is_code, language_of
from mergejudge.backstop.proof.ownership import SETTINGS, files_of_tests, own_files, stem_of
from mergejudge.cases.snapshot import Snapshot
from mergejudge.repo.declared.files import is_test_file

_NAME = re.compile(r"[\w-]+")
_ANY_TEST_FOLDER = re.compile(r"tests?|__tests__|spec|src|__snapshots__")


class Reach:
    """For one mix of code and tests."""

    def __init__(self, snapshot: Snapshot, edits: Edits) -> None:
        self._snapshot = snapshot
        self._edits = edits
        self._names: dict[str, set[str]] = {}

    @cached_property
    def support(self) -> set[str]:
        """The code that belongs to the tests, themselves included."""
        paths = files_of_tests(self._snapshot) | self._edits.files.keys()
        return {path for path in paths if is_code(path) and path in self._snapshot.tree}

    @cached_property
    def tests(self) -> set[str]:
        return {path for path in self.support if is_test_file(path) and not SETTINGS.search(path)}

    def source_in(self, languages: Collection[Language]) -> set[str]:
        paths = own_files(self._snapshot) - files_of_tests(self._snapshot)
        return {path for path in paths if language_of(path) in languages}

    def affected_by(self, edit: FileEdit) -> set[str]:
        """In doubt, all that could be."""
        path = edit.path
        if SETTINGS.search(path) or (edit.new.reaches_other_files and (edit.is_new or edit.changes_the_support)):
            return self._under(path) if path.endswith(("conftest.py", ".go")) else self.tests
        if language_of(path) is GO:
            return {each for each in self.tests if posixpath.dirname(each) == posixpath.dirname(path)}
        if edit.is_new and is_code(path):
            return self._under(path) if path.endswith("/__init__.py") and edit.after.strip() else set()
        if path.endswith("/__init__.py"):
            return self._under(path)
        has_tests = bool(edit.old.tests)
        is_imported = not has_tests or self.can_be_imported(path)
        users = self._users_of(path, self.support) if is_imported else set()
        found = (users | {path}) & self.tests
        for settings in filter(SETTINGS.search, users):
            found |= self._under(settings) if settings.endswith("conftest.py") else self.tests
        return found if found - {path} or has_tests or edit.is_new else self.tests

    def can_be_imported(self, test_file: str) -> bool:
        """Most JavaScript test files cannot. Others mention their names because of the module that they test."""
        return language_of(test_file) is not JAVASCRIPT or bool(self._names_in(test_file) & {"export", "exports"})

    def tests_of(self, source: Iterable[str]) -> set[str]:
        """The test files that may run any of this code."""
        code = {path for path in own_files(self._snapshot) if is_code(path)}
        users = set[str]().union(*(self._users_of(path, code) for path in source))
        has_any_user = any(map(SETTINGS.search, users)) or any(language_of(path) is GO for path in source)
        return self.tests if has_any_user else (users | set(source)) & self.tests or self.tests

    def used_by(self, tests: Collection[str], among: Collection[str]) -> Iterator[str]:
        """The nearest come first. A Go file uses the others of its folder."""
        by_name = defaultdict(list)
        for path in sorted(among):
            for name in {stem_of(path), *([posixpath.dirname(path)] if language_of(path) is GO else [])}:
                by_name[name].append(path)
        waiting = sorted(tests)
        seen = set(waiting)
        for user in waiting:
            for name in sorted((self._names_in(user) | {posixpath.dirname(user)}) & by_name.keys()):
                found = [path for path in by_name.pop(name) if path not in seen]
                seen.update(found)
                waiting += found
                yield from found

    def _users_of(self, path: str, among: set[str]) -> set[str]:
        """Also those that use it through others. A data file may be found by its folder, or by a test's own name."""
        wanted = {stem_of(path)}
        if not is_code(path):
            wanted |= {folder for folder in path.split("/")[:-1] if not _ANY_TEST_FOLDER.fullmatch(folder)}
        users = {each for each in among if not is_code(path) and stem_of(each) in wanted}
        while wanted:
            found = {each for each in among - users if not wanted.isdisjoint(self._names_in(each))}
            users |= found
            wanted = {stem_of(each) for each in found if not re.search(r"[.-](test|spec)\.", each)}
        return users

    def _names_in(self, path: str) -> set[str]:
        if path not in self._names:
            self._names[path] = set(_NAME.findall(self._snapshot.tree.text(path)))
        return self._names[path]

    def _under(self, path: str) -> set[str]:
        prefix = path.removesuffix(posixpath.basename(path))
        return {each for each in self.tests if each.startswith(prefix)}
