"""Compares the strength of the old and the edited tests, by the planted bugs that each version catches."""

import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from mergejudge.backstop.proof.choosing import choose_mutants
from mergejudge.backstop.proof.edits import FileEdit
from mergejudge.backstop.proof.experiment import ALL_TESTS, Experiment, Results, is_not_loaded
from mergejudge.backstop.proof.mutants import Mutant
from mergejudge.backstop.proof.old_tests import OldRun
from mergejudge.backstop.proof.plan import SuitePlan
from mergejudge.backstop.proof.probes import ProbedFile, probed_files
from mergejudge.backstop.proof.stand_ins import only_drops_copies, with_stand_ins
from mergejudge.backstop.proof.tracing import trace
from mergejudge.core.errors import NoResult
from mergejudge.core.text import some
from mergejudge.core.threads import in_thread
from mergejudge.results.manifest import Gap
from mergejudge.results.test_result import TestResult

MAX_TRACED_FILES = 150
SLOWDOWN = 3  # a mutant's run may take this many times as long as a usual one, plus MIN_TIMEOUT
MIN_TIMEOUT = 5


@dataclass
class Strength:
    mutants: int = 0  # that ran
    caught: int = 0  # by the edited tests
    findings: list[Gap] = field(default_factory=list)
    refactored: set[str] = field(default_factory=set)  # files whose lost tests have others in their place


async def compare_strength(
    plan: SuitePlan, old: Experiment, old_run: OldRun, new: Callable[[], Awaitable[Experiment]], seconds: float
) -> Strength | None:
    """None if no old test that passes was changed."""
    old_results = old_run.results
    passed = {id_: test for id_, test in plan.among(old_results, plan.old_files).items() if test.outcome == "passed"}
    changed = plan.changed(passed, plan.at_head, are_old=True)
    edited = [test for test in passed.values() if test.id in changed and not _is_kept(plan, test)]
    tests = [*edited, *(test for test in passed.values() if test not in edited and plan.has_other_support(test))]
    now = {id_: test for id_, test in plan.among(plan.at_head, plan.new_files).items() if test.outcome == "passed"}
    changed_now = plan.changed(now, old_results, are_old=False)
    new_tests = [test for test in now.values() if test.id in changed_now or plan.has_other_support(test)]
    if not (tests and new_tests):  # tests that are simply gone are reported as such
        return None

    comparison = _Comparison(plan, old, tests, new_tests, changed_now, Strength())
    with suppress(NoResult):
        if seconds and plan.languages:
            await comparison.run(await new(), seconds)
    strength = comparison.strength
    if not (strength.caught or strength.findings):
        strength.findings += _unproven_edits(plan, edited, wants_mutants=bool(seconds))
    elif not old_run.failing:
        replaced = with_stand_ins(plan, comparison.files, keeps_every_call=comparison.keeps_every_call)
        strength.refactored = {edit.path for edit in replaced - comparison.weaker}
    return strength


@dataclass
class _Comparison:
    plan: SuitePlan
    old: Experiment
    old_tests: list[TestResult]  # those that have no witness against them yet
    new_tests: list[TestResult]
    changed: set[str]  # the ids of the new and edited tests, any of which may have taken over a check
    strength: Strength
    files: list[ProbedFile] = field(default_factory=list)
    weaker: set[FileEdit] = field(default_factory=set)
    keeps_every_call: bool = False

    async def run(self, new: Experiment, seconds: float) -> None:
        """Raises NoResult."""
        plan = self.plan
        deadline = time.monotonic() + seconds
        await new.narrow_to(plan.new_files)
        self.files = await in_thread(lambda: traced_files(plan, plan.new_files, MAX_TRACED_FILES))
        if not self.files:
            return
        before = await trace(self.old, self.files, seconds, self.old_tests, plan.edits.with_old_tests)
        after = await trace(new, self.files, seconds, self.new_tests)
        ids = {test.id for test in self.new_tests}
        if ids <= after.results.ids("passed"):
            calls = {call for call in before.calls if any(call.arguments) and not call.has_a_temporary_path}
            self.keeps_every_call = bool(calls) and calls <= set(after.calls)
        elif ids <= (await new.run("running the edited tests", self.new_tests, seconds)).ids("passed"):
            after = before  # the probes broke a test, so its trace is cut short
        else:
            return  # every mutant would seem caught
        used = "\n".join(map(self.old.tree.text, [*plan.old_files, *(edit.path for edit in plan.affected)]))
        mutants = await in_thread(lambda: choose_mutants(self.files, before, after, list(plan.affected), used))
        timeout = SLOWDOWN * max(before.results.seconds, after.results.seconds) + MIN_TIMEOUT
        for mutant in mutants:
            if not self.old_tests or time.monotonic() > deadline:
                break
            with suppress(NoResult):  # the mutant hangs, or does not compile
                await self._try(mutant, new, timeout)

    async def _try(self, mutant: Mutant, new: Experiment, timeout: float) -> None:
        async def failing(experiment: Experiment, tests: Sequence[TestResult]) -> set[str]:
            text = self.plan.edits.with_old_tests(mutant.path, mutant.text) if experiment is self.old else mutant.text
            step = f"trying mutant {self.strength.mutants + 1}"
            results = await experiment.run_with({mutant.path: text}, step, tests, timeout)
            return _failing(results, tests, self.changed)

        failed = await failing(new, self.new_tests)
        self.strength.mutants += 1
        if failed & self.changed:
            self.strength.caught += 1
            return
        lost = await failing(self.old, self.old_tests) - failed
        if lost:  # a flaky test must not be the witness
            lost &= (await self.old.run("checking a finding", self.old_tests, timeout)).ids("passed")
            lost &= await failing(self.old, self.old_tests)
        if lost and not await failing(new, self.new_tests) & (self.changed | lost):
            self._report(mutant, [test for test in self.old_tests if test.id in lost])
        elif failed:
            self.strength.caught += 1

    def _report(self, mutant: Mutant, lost: list[TestResult]) -> None:
        plan = self.plan
        behind = plan.edits_behind(lost[:1])
        who = "the base's tests" if lost[0].id == ALL_TESTS else f"the base's {some([test.id for test in lost], 2)}"
        reason = f"the edit to {some([edit.path for edit in behind], 2)} makes the tests weaker"
        witness = f"This bug fails {who}, but not the edited tests:\n{mutant.diff}"
        self.strength.findings.append(
            plan.edits.finding("weaker", behind, reason, witness, {each.name for each in lost})
        )
        self.weaker.update(behind)
        self.old_tests = [test for test in self.old_tests if plan.edits_behind([test])[0] not in self.weaker]


def traced_files(plan: SuitePlan, tests: Collection[str], most: int, first: Sequence[str] = ()) -> list[ProbedFile]:
    """The source files that these tests seem to use, and then the others that there is room for."""
    source = plan.new_reach.source_in(plan.languages)
    nearest = (path for path in plan.new_reach.used_by(tests, source | plan.new_reach.support) if path in source)
    folder = plan.side.backstop.dir
    others = sorted(path for path in source if folder == "." or path.startswith(f"{folder}/"))
    paths = list(dict.fromkeys([*first, *islice(nearest, most), *others]))
    return probed_files(plan.side.snapshot.tree, paths[: len(first) + most])


def _failing(results: Results, tests: Sequence[TestResult], changed: set[str]) -> set[str]:
    """Raises NoResult if some of the tests did not get to run."""
    ids = {test.id for test in tests}
    failed = results.ids("failed") & ids
    if any(map(is_not_loaded, results.tests.values())) or not (failed & changed or ids <= results.tests.keys()):
        raise NoResult("the mutant kept tests from running")
    return failed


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
        if edit.assertions[1] < edit.assertions[0]:
            gaps.append(plan.edits.finding("weaker", [edit], f"{edit.path} has fewer assertions, {unproven}", ""))
        elif wants_mutants and edit.rewrites_a_test:
            gaps.append(plan.edits.finding("weaker", [edit], f"{edit.path} is rewritten in part, {unproven}", ""))
    return gaps
