"""Chooses the old and the edited tests whose strength is compared, and says what the comparison means."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from mergejudge.backstop.proof.comparison import Comparison, Strength
from mergejudge.backstop.proof.experiment import Experiment
from mergejudge.backstop.proof.old_tests import OldRun
from mergejudge.backstop.proof.plan import SuitePlan
from mergejudge.backstop.proof.stand_ins import only_drops_copies, with_stand_ins
from mergejudge.core.errors import NoResult
from mergejudge.results.manifest import Gap
from mergejudge.results.test_result import TestResult


async def compare_strength(
    plan: SuitePlan, old: Experiment, old_run: OldRun, new: Callable[[], Awaitable[Experiment]], seconds: float
) -> Strength | None:
    """None if no old test that passes was changed."""
    old_results = old_run.results
    passed = plan.passed_in(old_results, plan.old_files)
    changed = plan.changed(passed, plan.at_head, are_old=True)
    edited = [test for test in passed.values() if test.id in changed and not _is_kept(plan, test)]
    tests = list({test.id: test for test in (*edited, *filter(plan.has_other_support, passed.values()))}.values())
    now = plan.passed_in(plan.at_head, plan.new_files)
    changed_now = plan.changed(now, old_results, are_old=False)
    compared = changed_now | {test.id for test in tests}
    new_tests = [test for test in now.values() if test.id in compared or plan.has_other_support(test)]
    if not (tests and new_tests):  # tests that are simply gone are reported as such
        return None

    comparison = Comparison(plan, old, tests, new_tests, changed_now, Strength())
    with suppress(NoResult):
        if seconds and plan.languages:
            await comparison.run(await new(), seconds)
    strength = comparison.strength
    if not (strength.caught or strength.findings):
        strength.findings += _unproven_edits(plan, edited, wants_mutants=bool(seconds))
    elif not old_run.failing:
        replaced = with_stand_ins(plan, comparison.ran_before, keeps_every_call=comparison.keeps_every_call)
        strength.refactored = {edit.path for edit in replaced - comparison.weaker}
    return strength


def _is_kept(plan: SuitePlan, test: TestResult) -> bool:
    """Whether it is only renamed, or was a copy of another test."""
    edits = plan.edits_behind([test])
    old, new = (Counter(each.code for edit in edits for each in edit.changed_tests[side]) for side in (0, 1))
    titles = Counter(each.title for edit in edits for each in edit.changed_tests[1])
    is_shadowed = any(number > 1 for number in titles.values())
    is_renamed = old <= new and not is_shadowed
    return (is_renamed or all(map(only_drops_copies, edits))) and not plan.has_other_support(test)


def _unproven_edits(plan: SuitePlan, edited: Sequence[TestResult], *, wants_mutants: bool) -> list[Gap]:
    """For where no mutant tells anything. A test that is removed is reported by itself."""
    edits = [edit for edit in plan.edits_behind(edited) if edited and len(edit.new.tests) >= len(edit.old.tests)]
    unproven = "and no mutant could show that its tests are as strong as before"
    gaps = []
    for edit in edits:
        if edit.has_fewer_assertions:
            gaps.append(plan.edits.finding("weaker", [edit], f"{edit.path} has fewer assertions, {unproven}", ""))
        elif wants_mutants and edit.rewrites_a_test:
            gaps.append(plan.edits.finding("weaker", [edit], f"{edit.path} is rewritten in part, {unproven}", ""))
    return gaps
