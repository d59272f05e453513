"""Tells tests that were merged or rewritten from tests that are simply gone, by what the new tests mention."""

from collections.abc import Collection

from mergejudge.backstop.proof.edits import FileEdit
from mergejudge.backstop.proof.languages import function_around, name_of
from mergejudge.backstop.proof.plan import SuitePlan
from mergejudge.backstop.proof.probes import Probe
from mergejudge.results.test_result import TestResult


def with_stand_ins(plan: SuitePlan, ran: Collection[Probe], *, keeps_every_call: bool) -> set[FileEdit]:
    """The edits whose changed tests use no function and no literal that the new tests do not.

    `ran` is what the old tests ran. If the new tests make every call that the old ones made, the literals do not
    matter: a range may have become rows.
    """
    results = plan.at_head.tests.values()
    skipped = {test.name for test in results} - {test.name for test in results if test.outcome == "passed"}
    new_tests = [test for edit in plan.affected for test in edit.changed_tests[1] if test.name not in skipped]
    around = [edit.new for edit in plan.edits.files.values()]
    values = set[str]().union(*(test.values for test in new_tests), *(each.values for each in around))
    code = [*(test.code for test in new_tests), *(part for each in around for part in (*each.statements, *each.groups))]
    functions = {name_of(found) for each in ran if (found := function_around(each.node))}
    unused = functions.difference(*code)

    def are_kept(literals: Collection[str]) -> bool:
        return keeps_every_call or values.issuperset(literals)

    def has_stand_ins(edit: FileEdit) -> bool:
        old_tests = edit.changed_tests[0]
        return are_kept(edit.old.values) and all(
            are_kept(each.values) and unused.isdisjoint(each.code) for each in old_tests
        )

    return set(filter(has_stand_ins, plan.affected)) if new_tests else set()


def only_replaces(edit: FileEdit, failing: Collection[TestResult]) -> bool:
    """Whether each test that is gone fails on the new code, and has another in its place. That is a finding already."""
    gone, added = edit.changed_tests
    names = {test.name for test in failing if test.file == edit.path}
    return 0 < len(gone) <= len(added) and all(test.name in names for test in gone)


def only_drops_copies(edit: FileEdit) -> bool:
    """Whether each test that is gone has a twin beside it, and nothing else changes."""
    kept = {(test.title.removesuffix(test.name), test.code) for test in edit.new.tests}
    gone, added = edit.changed_tests
    have_twins = all((test.title.removesuffix(test.name), test.code) in kept for test in gone)
    return have_twins and not added and not edit.changes_the_support
