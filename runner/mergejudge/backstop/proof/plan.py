"""Which test files of one suite the experiments run, and which of their results are about changed tests."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from mergejudge.backstop.proof.edits import Edits, FileEdit
from mergejudge.backstop.proof.experiment import ALL_TESTS, Results
from mergejudge.backstop.proof.languages import GO, LANGUAGES, RUST, Language, language_of
from mergejudge.backstop.proof.ownership import SETTINGS
from mergejudge.backstop.proof.reach import Reach
from mergejudge.backstop.runners import runners_of
from mergejudge.backstop.sides import Side
from mergejudge.results.test_result import TestResult


@dataclass(frozen=True, eq=False)
class SuitePlan:
    side: Side
    edits: Edits
    at_head: Results  # of the whole suite
    old_reach: Reach  # for the head's code with the base's tests
    new_reach: Reach

    @cached_property
    def affected(self) -> dict[FileEdit, set[str]]:
        """For each edit that matters to the suite, the base's test files that it can affect."""
        found = {edit: set(filter(self._runs, self.old_reach.affected_by(edit))) for edit in self.edits.files.values()}
        return {edit: files for edit, files in found.items() if files or (edit.new.tests and self._runs(edit.path))}

    @cached_property
    def old_files(self) -> set[str]:
        return set[str]().union(*self.affected.values())

    @cached_property
    def new_files(self) -> set[str]:
        paths = self.old_files | {edit.path for edit in self.affected}
        return set(filter(self._runs, paths & self.new_reach.tests))

    @cached_property
    def languages(self) -> set[Language]:
        return set(filter(None, map(language_of, self.old_files | self.new_files)))

    def expected(self, files: Collection[str]) -> set[str]:
        """Those that must give a result, as they did in the whole suite."""
        return {path for path in self._files_that_ran.intersection(files) if language_of(path) is not RUST}

    def passed_in(self, results: Results, files: Collection[str]) -> dict[str, TestResult]:
        """The tests of these files that passed. Other files may have run too."""
        tests = ((id_, test) for id_, test in results.tests.items() if test.outcome == "passed")
        return {id_: test for id_, test in tests if (file := _file_of(test)) is None or file in files}

    def changed(self, tests: Mapping[str, TestResult], others: Results | None, *, are_old: bool) -> set[str]:
        """The ids of the tests that are gone, new or edited. `others` has the results of the other version."""
        names = {test.name for each in (tests, self.at_head.tests) for test in each.values()}
        found = set()
        for id_, test in tests.items():
            edits = self._edits_of(test)
            edited = {each.name for edit in edits for each in edit.changed_tests[not are_old]}
            declared = {each.name for edit in edits for each in (edit.old if are_old else edit.new).tests}
            may_be_edited = _file_of(test) and test.name not in declared and edited - names  # named at run time
            if id_ == ALL_TESTS or test.name in edited or may_be_edited or (others and id_ not in others.tests):
                found.add(id_)
        return found

    def fails_at_head(self, old: TestResult) -> bool:
        """Its file may have moved."""
        failed = (self.at_head.tests[id_] for id_ in self.at_head.ids("failed"))
        if old.file is None or old.file in self.side.snapshot.tree:
            return any(test.id == old.id for test in failed)
        return any(test.id.removeprefix(test.file or "") == old.id.removeprefix(old.file) for test in failed)

    def has_other_support(self, test: TestResult) -> bool:
        return any(self._changes_the_support_of(test, edit) for edit in self.affected)

    def edits_behind(self, tests: Iterable[TestResult]) -> tuple[FileEdit, ...]:
        """Those that can have changed how these old tests end. The ones with the tests themselves come first."""
        own: dict[FileEdit, None] = {}
        around: dict[FileEdit, None] = {}
        for test in tests:
            edits = self._edits_of(test)
            with_it = [edit for edit in edits if test.name in {each.name for each in edit.old.tests}]
            own |= dict.fromkeys(with_it or edits)
            around |= dict.fromkeys(edit for edit in self.affected if self._changes_the_support_of(test, edit))
        return tuple(own | around or self.affected)

    def _changes_the_support_of(self, test: TestResult, edit: FileEdit) -> bool:
        files = self.affected[edit]
        is_changed = edit.changes_the_support or bool(SETTINGS.search(edit.path))
        return is_changed and bool(files) and _file_of(test) in (None, *files)

    def _edits_of(self, test: TestResult) -> list[FileEdit]:
        return [edit for edit in self.affected if _file_of(test) in (None, edit.path)]

    @cached_property
    def _files_that_ran(self) -> set[str]:
        return set(filter(None, map(_file_of, self.at_head.tests.values())))

    @cached_property
    def _runners(self) -> set[str]:
        return set(runners_of(self.side.backstop, self.side.snapshot))

    def _runs(self, path: str) -> bool:
        """Whether the suite may run the tests of this file."""
        language = language_of(path)
        if path in self._files_that_ran:
            return True
        if self._files_that_ran and path in self.side.snapshot.tree and language not in (GO, RUST):
            return False
        folder = self.side.backstop.dir
        its_runners = language.runners if language else self._runners.difference(*(each.runners for each in LANGUAGES))
        return (folder == "." or path.startswith(f"{folder}/")) and bool(
            its_runners & self._runners or not self._runners
        )


def _file_of(test: TestResult) -> str | None:
    """cargo names only the root file of a test's target."""
    return None if test.file and language_of(test.file) is RUST else test.file
