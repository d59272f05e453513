"""Runs mutants against the old and the edited tests, and looks for one that only the old tests catch."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from mergejudge.backstop.proof.choosing import choose_mutants
from mergejudge.backstop.proof.edits import FileEdit
from mergejudge.backstop.proof.experiment import ALL_TESTS, Experiment, Results, is_not_loaded
from mergejudge.backstop.proof.mutants import Mutant
from mergejudge.backstop.proof.plan import SuitePlan
from mergejudge.backstop.proof.probes import Probe
from mergejudge.backstop.proof.tracing import trace, traced_files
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


@dataclass
class Comparison:
    plan: SuitePlan
    old: Experiment
    old_tests: list[TestResult]  # those that have no witness against them yet
    new_tests: list[TestResult]
    changed: set[str]  # the ids of the new and edited tests, any of which may have taken over a check
    strength: Strength
    ran_before: set[Probe] = field(default_factory=set)  # in the old tests
    weaker: set[FileEdit] = field(default_factory=set)
    keeps_every_call: bool = False
    catchers: set[str] = field(default_factory=set)  # the ids of the new tests that have caught a mutant
    caught_elsewhere: list[tuple[Mutant, list[TestResult]]] = field(default_factory=list)  # with the tests that lost it

    async def run(self, new: Experiment, seconds: float) -> None:
        """Raises NoResult."""
        plan = self.plan
        deadline = time.monotonic() + seconds
        await new.narrow_to(plan.new_files)
        files = await in_thread(lambda: traced_files(plan, plan.new_files, MAX_TRACED_FILES))
        if not files:
            return
        before = await trace(self.old, files, seconds, self.old_tests, plan.edits.with_old_tests)
        after = await trace(new, files, seconds, self.new_tests)
        is_cut_short = bool(before.results.ids("failed"))
        self.ran_before = {probe for file in files for probe in file.probes} if is_cut_short else before.ran
        usual = after.results
        if not self._has_failed(usual):
            calls = {call for call in before.calls if any(call.arguments) and not call.has_a_temporary_path}
            self.keeps_every_call = bool(calls) and calls <= set(after.calls)
        else:
            usual = await new.run("running the edited tests", self.new_tests, seconds)
            if self._has_failed(usual):
                return  # every mutant would seem caught
            after = before  # the probes broke a test, so its trace is cut short
        # An id with the time or a random value in it never comes again.
        self.new_tests = [test for test in self.new_tests if test.id in usual.tests]
        self.old_tests = [test for test in self.old_tests if test.id in before.results.tests] or self.old_tests
        used = "\n".join(map(self.old.tree.text, [*plan.old_files, *(edit.path for edit in plan.affected)]))
        mutants = await in_thread(lambda: choose_mutants(files, before, after, list(plan.affected), used))
        timeout = SLOWDOWN * max(before.results.seconds, after.results.seconds) + MIN_TIMEOUT
        for mutant in mutants:
            if not self.old_tests or time.monotonic() > deadline:
                break
            with suppress(NoResult):  # the mutant hangs, or does not compile
                await self._try(mutant, new, timeout)
        # A test that catches nothing at all is not made up for by others.
        catching = {test.name for test in self.new_tests if test.id in self.catchers}
        idle = {test.name for test in self.new_tests} - catching
        for mutant, lost in self.caught_elsewhere:
            if lost[0] in self.old_tests and (lost[0].name in idle or not catching):
                self._report(mutant, lost)

    def _has_failed(self, results: Results) -> bool:
        outcomes = {results.tests[test.id].outcome for test in self.new_tests if test.id in results.tests}
        return outcomes != {"passed"}

    async def _try(self, mutant: Mutant, new: Experiment, timeout: float) -> None:
        async def failing(experiment: Experiment, tests: Sequence[TestResult]) -> set[str]:
            text = self.plan.edits.with_old_tests(mutant.path, mutant.text) if experiment is self.old else mutant.text
            step = f"trying mutant {self.strength.mutants + 1}"
            results = await experiment.run_with({mutant.path: text}, step, tests, timeout)
            return _failing(results, tests, self.changed)

        failed = await failing(new, self.new_tests)
        self.strength.mutants += 1
        self.catchers |= failed
        if failed & self.changed:
            self.strength.caught += 1
            return
        lost = await failing(self.old, self.old_tests) - failed
        if lost:  # a flaky test must not be the witness
            lost &= (await self.old.run("checking a finding", self.old_tests, timeout)).ids("passed")
            lost &= await failing(self.old, self.old_tests)
        if lost and not await failing(new, self.new_tests) & (self.changed | lost):
            tests = [test for test in self.old_tests if test.id in lost]
            if await self._is_caught_elsewhere(mutant, tests, new, timeout):
                self.caught_elsewhere.append((mutant, tests))
            else:
                self._report(mutant, tests)
        elif failed:
            self.strength.caught += 1

    async def _is_caught_elsewhere(
        self, mutant: Mutant, lost: list[TestResult], new: Experiment, timeout: float
    ) -> bool:
        """Whether the old tests only passed through that code, and the other tests of their files check it."""
        edits = self.plan.edits_behind(lost)
        if mutant.is_for_a_call or any(each.changes_the_support or each.has_fewer_assertions for each in edits):
            return False
        timeout += self.plan.side.change.gate.mutation_timeout
        failed = (await new.run_with({mutant.path: mutant.text}, "checking a finding", (), timeout)).ids("failed")
        return bool(failed) and not failed.isdisjoint((await new.run("checking a finding", (), timeout)).ids("passed"))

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


def _failing(results: Results, tests: Sequence[TestResult], changed: set[str]) -> set[str]:
    """Raises NoResult if some of the tests did not get to run."""
    ids = {test.id for test in tests}
    failed = results.ids("failed") & ids
    if any(map(is_not_loaded, results.tests.values())) or not (failed & changed or ids <= results.tests.keys()):
        raise NoResult("the mutant kept tests from running")
    return failed
