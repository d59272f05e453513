"""Finds the tests that ran on the base branch and did not run here, whatever kept them from running."""

from collections import Counter
from collections.abc import Iterable

from mergejudge.backstop.blame import Execution
from mergejudge.backstop.lost_tests import accounted_for
from mergejudge.backstop.sides import RanTests, Side
from mergejudge.cases.snapshot import Snapshot
from mergejudge.cases.weakening import weakening
from mergejudge.core.text import count
from mergejudge.repo.declared.files import declared_in, test_files
from mergejudge.results.manifest import Gap
from mergejudge.results.test_result import TestResult


async def find_unrun_tests(head: Side, execution: Execution, on_base: Execution | None) -> tuple[Gap | None, bool]:
    """Also says whether the base's tests are known. `on_base` is the base's run, if there has been one."""
    base = head.on_base()
    here = RanTests.of(execution)
    if base is None or here is None or base.snapshot.digest == head.snapshot.digest:
        return None, True
    if on_base is None:
        # Only a fresh run can show that a test is lost, since a dependency may have changed what the base runs.
        cached = await base.cached()
        if cached and _compare(cached, here, base, head) is None:
            return None, True
        on_base = await base.run()
    there = RanTests.of(on_base)
    return (_compare(there, here, base, head), True) if there else (None, False)


def _compare(before: RanTests, after: RanTests, base: Side, head: Side) -> Gap | None:
    name = head.backstop.name
    if before.each is None or after.each is None:
        return _compare_counts(before, after, base, head)
    lost = _without_successor(_ran(before.each), _ran(after.each), base.snapshot, head.snapshot)
    if not lost:
        return None
    file = next((test.file for test in lost if test.file and test.file in head.snapshot.tree), "")
    reason = f"{count(len(lost), 'test')} of backstop/{name} ran on the base branch, but not with this change"
    ids = "\n".join(sorted(test.id for test in lost))
    return weakening(file, reason, ids, "", line=1 if file else None)


def _compare_counts(before: RanTests, after: RanTests, base: Side, head: Side) -> Gap | None:
    was = before.counts.passed + before.counts.failed
    now = after.counts.passed + after.counts.failed
    if now >= was or was - now <= accounted_for(base.snapshot, head.snapshot).total():
        return None
    reason = f"backstop/{head.backstop.name} runs fewer tests than on the base branch"
    return weakening("", reason, f"tests: {was}", f"tests: {now}", about=[head.backstop.name, was - now])


def _ran(tests: Iterable[TestResult]) -> dict[str, TestResult]:
    return {test.id: test for test in tests if test.outcome != "skipped"}


def _without_successor(
    before: dict[str, TestResult], after: dict[str, TestResult], base: Snapshot, head: Snapshot
) -> list[TestResult]:
    """A new test stands in for a lost one of the same name, or for one whose name is gone from the source."""
    gone = [test for id_, test in before.items() if id_ not in after]
    if not gone:
        return []
    new = Counter(test.name for id_, test in after.items() if id_ not in before)
    reported = accounted_for(base, head)
    unmatched = []
    for test in gone:
        if new[test.name]:
            new[test.name] -= 1
        elif test.name not in reported:
            unmatched.append(test)

    before_names = _declared_names(base)
    after_names = _declared_names(head)
    spare = new.total()
    lost = []
    for test in unmatched:
        may_be_renamed = not after_names[test.name] or after_names[test.name] < before_names[test.name]
        if may_be_renamed and spare:
            spare -= 1
        else:
            lost.append(test)
    return lost


def _declared_names(snapshot: Snapshot) -> Counter[str]:
    tree = snapshot.tree
    return Counter(test.name for path in test_files(tree) for test in declared_in(tree, path) or ())
