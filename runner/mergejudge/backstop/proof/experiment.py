"""A suite in a sandbox of its own, in which only some test files run, and in which source files can be replaced."""

import os
import posixpath
import re
import time
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from mergejudge.backstop.blame import Execution
from mergejudge.backstop.proof.languages import GO, JAVASCRIPT, PYTHON, language_of
from mergejudge.backstop.proof.reach import Reach
from mergejudge.backstop.runners import command_texts
from mergejudge.backstop.sides import Side
from mergejudge.backstop.suite import Suite
from mergejudge.core.errors import NoResult
from mergejudge.core.values import Outcome
from mergejudge.repo.declared.files import declared_in
from mergejudge.results.test_result import TestResult
from mergejudge.sandbox.base import SETUP_TIMEOUT, WORKSPACE

ALL_TESTS = "the test command"  # stands for the tests of a runner that gives no result for each
MAX_LOADS = 4
_OUTPUT_CHARS = 1_500


@dataclass(frozen=True)
class Results:
    tests: Mapping[str, TestResult]
    is_whole: bool  # no failure kept a test from running
    seconds: float

    def ids(self, outcome: str) -> set[str]:
        return {id_ for id_, test in self.tests.items() if test.outcome == outcome}


def results_of(execution: Execution, seconds: float = 0) -> Results:
    """Raises NoResult if the run shows nothing about the tests."""
    if execution.timed_out or (execution.each_test is None and execution.exit_code is None):
        raise NoResult(execution.reason, execution.output)
    if execution.each_test is not None:
        return Results(execution.each_test, execution.ran_to_the_end, seconds)
    if execution.outcome is Outcome.GAP:
        return Results({}, is_whole=False, seconds=seconds)
    has_passed = execution.outcome is Outcome.PASS
    message = "" if has_passed else execution.output[-_OUTPUT_CHARS:]
    test = TestResult(id=ALL_TESTS, name=ALL_TESTS, outcome="passed" if has_passed else "failed", message=message)
    return Results({ALL_TESTS: test}, has_passed, seconds)


def is_not_loaded(test: TestResult) -> bool:
    """A runner gives one failed result to a file, a module or a package that it cannot load or build."""
    is_a_test = test.file is None and re.search(r" > |::|(^|\.)(Test|Example|Fuzz|test\w)\w*(/.*)?$", test.id)
    return test.outcome == "failed" and test.file in (None, test.id) and not is_a_test and test.id != ALL_TESTS


@asynccontextmanager
async def open_experiment(side: Side, reach: Reach) -> AsyncIterator["Experiment"]:
    """Raises NoResult."""
    async with side.open() as suite:
        yield Experiment(side, suite, reach)


class Experiment:
    def __init__(self, side: Side, suite: Suite, reach: Reach) -> None:
        self.sandbox = suite.sandbox
        self.reach = reach
        self.tree = side.snapshot.tree
        self._suite = suite
        self._command = command_texts(side.backstop, side.snapshot)
        self._hidden: set[str] = set()
        self._not_loaded: dict[str, TestResult] = {}  # the files that were removed for that reason
        self._writes = 0

    async def narrow_to(self, files: Collection[str]) -> None:
        """No option selects files in every runner and through every script, so the other test files are removed."""
        languages = {language_of(path) for path in files} & {PYTHON, JAVASCRIPT, GO}
        others = {path for path in self.reach.tests if language_of(path) in languages} - set(files)
        removable = {path for path in others if posixpath.basename(path) not in self._command}
        removable = {path for path in removable if declared_in(self.tree, path)}
        folders = {posixpath.dirname(path) for path in files}
        usable = set(filter(self.reach.can_be_imported, removable))
        usable = {path for path in usable if language_of(path) is not GO or posixpath.dirname(path) in folders}
        await self._hide(removable.difference(self.reach.used_by(self.reach.support - removable, usable)))

    async def widen(self) -> bool:
        """Brings back every test file, and says whether any was missing."""
        was_narrowed = bool(self._hidden)
        self._not_loaded.clear()
        await self._hide(set())
        return was_narrowed

    async def run_with(
        self, texts: Mapping[str, str], step: str, only: Sequence[TestResult], timeout: float
    ) -> Results:
        """One run, with other texts in some files. Raises NoResult."""
        await self._write({path: text.encode() for path, text in texts.items()})
        try:
            return await self.run(step, only, timeout)
        finally:
            await self._write({path: self.tree.root / path for path in texts})

    async def run(self, step: str, only: Sequence[TestResult] = (), timeout: float | None = None) -> Results:
        """Raises NoResult."""
        started = time.monotonic()
        execution = await self._suite.run(only, step, timeout)
        return results_of(execution, time.monotonic() - started)

    async def run_files(self, step: str, expected: Collection[str]) -> Results:
        """Gets past files that cannot be loaded. If the `expected` files give no result, it runs every test file."""
        results = await self.run(step)
        not_loaded = self._not_loaded
        for _ in range(MAX_LOADS):
            broken = {id_: test for id_, test in results.tests.items() if is_not_loaded(test) and test.file}
            missing = set(expected) - {test.file for test in (*results.tests.values(), *not_loaded.values())}
            if broken.keys() - not_loaded.keys() and missing:
                not_loaded |= broken
                await self._hide(self._hidden | (not_loaded.keys() & self.reach.tests))
            else:
                is_unexplained = not not_loaded and results.ids("failed") <= {ALL_TESTS}
                if not ((missing or not results.tests) and is_unexplained and await self.widen()):
                    break
            results = await self.run(step)
        return Results({**results.tests, **not_loaded}, results.is_whole and not not_loaded, results.seconds)

    async def _write(self, files: Mapping[str, Path | bytes]) -> None:
        """Each write gets a later time, since Python and cargo would otherwise reuse what they compiled last."""
        self._writes += 1
        await self.sandbox.put({f"{WORKSPACE}/{path}": content for path, content in files.items()})
        scripts = [
            path
            for path, content in files.items()
            if isinstance(content, bytes) and os.access(self.tree.root / path, os.X_OK)
        ]
        if scripts:
            await self._for_each("chmod +x --", scripts)
        await self._for_each(f"touch -d @$(($(date +%s) + {self._writes})) --", files)

    async def _hide(self, paths: set[str]) -> None:
        if shown := self._hidden - paths:
            await self._write({path: self.tree.root / path for path in shown})
        if hidden := paths - self._hidden:
            await self._for_each("rm -f --", hidden)
        self._hidden = paths

    async def _for_each(self, command: str, paths: Collection[str]) -> None:
        await self.sandbox.run(f"xargs -0 {command}", SETUP_TIMEOUT, os.fsencode("\0".join(paths)))
