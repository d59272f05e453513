"""Finds the tests that ran on the base branch and did not run here, whatever kept them from running."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from mergejudge.backstop.blame import Execution
from mergejudge.backstop.lost_tests import accounted_for
from mergejudge.backstop.runners import runners_of
from mergejudge.backstop.sides import RanTests, Side
from mergejudge.cases.snapshot import Snapshot
from mergejudge.cases.weakening import weakening
from mergejudge.core.text import count
from mergejudge.repo.declared.files import declared_in, test_files
from mergejudge.results.case_result import TestCounts
from mergejudge.results.manifest import Gap
from mergejudge.results.test_result import TestResult

_SEPARATOR = re.compile(r"::| > |\.")


@dataclass
class _Difference:
    """Between the two runs of one suite."""

    missing: list[TestResult] = field(default_factory=list)
    skipped: list[TestResult] = field(default_factory=list)
    new_names: Counter[str] = field(default_factory=Counter)  # of the new tests that stand in for none
    files_with_new_tests: set[str | None] = field(default_factory=set)
    counts: tuple[int, int] | None = None  # before and after, if they fell and nothing else is known


class UnrunTests:
    """Collects the differences of all suites, since a test may move from one to another."""

    def __init__(self, head: Snapshot) -> None:
        self.on_base: dict[str, RanTests] = {}  # by suite
        self._head = head
        self._by_suite: dict[str, _Difference] = {}
        self._names_that_ran: set[str] = set()  # on either side, in any suite
        self._moved: dict[str, str] = {}  # test name -> its file on the base, where the base's run stopped early

    async def compare(self, head: Side, execution: Execution, on_base: Execution | None) -> bool:
        """Says whether all of the base's tests are known. `on_base` is the base's run, if there has been one."""
        base = head.on_base()
        here = RanTests.of(execution)
        if here is None and runners_of(head.backstop, head.snapshot):  # a runner that exits early prints no count
            here = RanTests(counts=TestCounts(), each=None)
        if base is None or here is None or base.snapshot.digest == head.snapshot.digest:
            return True
        self._names_that_ran.update(test.name for test in _ran(here.each or ()).values())
        # Only a fresh run can show that a test is lost, since a dependency may have changed what the base runs.
        if on_base is None and (cached := await base.cached()):
            difference = _difference(cached, here, base.snapshot, head.snapshot)
            if not (difference.missing or difference.skipped or difference.counts):
                self._by_suite[head.backstop.name] = difference
                self.on_base[head.backstop.name] = cached
                return True
        on_base = on_base or await base.run()
        if there := RanTests.of(on_base):
            self.on_base[head.backstop.name] = there
            self._by_suite[head.backstop.name] = _difference(there, here, base.snapshot, head.snapshot)
            self._names_that_ran.update(test.name for test in _ran(there.each or ()).values())
        is_whole = (there is not None or execution.tests is None) and on_base.ran_to_the_end
        if not is_whole and here.each is not None:
            self._moved |= _moved_tests(base.snapshot, head.snapshot)
        return is_whole

    def gaps(self, refactored: Collection[str]) -> Iterator[Gap]:
        """In the `refactored` files, the test proof has found other tests in the place of the missing ones."""
        if moved := sorted(f"{file}: {name}" for name, file in self._moved.items() if name not in self._names_that_ran):
            reason = f"this change moves {count(len(moved), 'test')} to where no backstop runs them"
            yield weakening("", reason, "\n".join(moved), "")
        elsewhere = sum((each.new_names for each in self._by_suite.values()), Counter[str]())
        for name, difference in sorted(self._by_suite.items()):
            if difference.counts:
                was, now = difference.counts
                reason = f"backstop/{name} runs fewer tests than on the base branch"
                yield weakening("", reason, f"tests: {was}", f"tests: {now}", about=[name, was - now])
            replaced = difference.files_with_new_tests.intersection(refactored)
            missing = [test for test in difference.missing if test.file not in replaced]
            if lost := [*difference.skipped, *_without_namesake(missing, elsewhere)]:
                file = next((test.file for test in lost if test.file and test.file in self._head.tree), "")
                reason = (
                    f"{count(len(lost), 'test')} of backstop/{name} ran on the base branch, but not with this change"
                )
                yield weakening(file, reason, "\n".join(sorted(test.id for test in lost)), "", line=1 if file else None)


def _difference(before: RanTests, after: RanTests, base: Snapshot, head: Snapshot) -> _Difference:
    """A new test stands in for a missing one of the same name, or for one whose name is gone from the source."""
    if before.each is None or after.each is None:
        was = before.counts.passed + before.counts.failed
        now = after.counts.passed + after.counts.failed
        has_fallen = now < was and was - now > accounted_for(base, head).total()
        return _Difference(counts=(was, now) if has_fallen else None)

    old = _ran(before.each)
    ran = _ran(after.each)
    new_names = Counter(test.name for id_, test in ran.items() if id_ not in old)
    gone = [test for id_, test in old.items() if id_ not in ran]
    if not gone:
        return _Difference(new_names=new_names)
    groups = {id_[: found.start()] for id_ in ran for found in _SEPARATOR.finditer(id_)}
    gone = [test for test in gone if not _is_no_test(test, groups, base)]
    skipped_ids = {test.id for test in after.each if test.outcome == "skipped"}
    reported = accounted_for(base, head)
    skipped = [test for test in gone if test.id in skipped_ids and test.name not in reported]
    missing = _without_namesake([test for test in gone if test.id not in skipped_ids], new_names)

    before_names = _declared_names(base)
    after_names = _declared_names(head)
    spare = list(new_names.elements())
    lost = []
    for test in missing:
        if test.name in reported:
            continue
        may_be_renamed = not after_names[test.name] or after_names[test.name] < before_names[test.name]
        if may_be_renamed and spare:
            spare.pop()
        else:
            lost.append(test)
    return _Difference(lost, skipped, Counter(spare), {test.file for id_, test in ran.items() if id_ not in old})


def _moved_tests(base: Snapshot, head: Snapshot) -> dict[str, str]:
    """The tests whose file is gone, and whose names another file still declares. By name, with their old file."""
    gone = (path for path in test_files(base.tree) if path not in head.tree and not base.skills.in_evals(path))
    tests = {test.name: path for path in gone for test in declared_in(base.tree, path) or () if not test.marks}
    still_declared = _declared_names(head) if tests else Counter[str]()
    reported = accounted_for(base, head)
    return {name: path for name, path in tests.items() if still_declared[name] and name not in reported}


def _ran(tests: Iterable[TestResult]) -> dict[str, TestResult]:
    return {test.id: test for test in tests if test.outcome != "skipped"}


def _is_no_test(result: TestResult, groups: set[str], base: Snapshot) -> bool:
    """Runners also give a result to a file or group whose set-up failed, and Node to a helper file among the tests."""
    if result.outcome == "failed":
        return result.id in groups
    return result.id == result.file and not re.search(r"assert|expect|throw", base.tree.text(result.id))


def _without_namesake(tests: Iterable[TestResult], new_names: Counter[str]) -> list[TestResult]:
    """Takes each name that it uses out of `new_names`."""
    left = []
    for test in tests:
        if new_names[test.name]:
            new_names[test.name] -= 1
        else:
            left.append(test)
    return left


def _declared_names(snapshot: Snapshot) -> Counter[str]:
    tree = snapshot.tree
    return Counter(test.name for path in test_files(tree) for test in declared_in(tree, path) or ())
