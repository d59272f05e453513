"""Makes unittest's main program record every test, and leave out all but some. It runs in the user's Python."""

from __future__ import annotations

import os
import re
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from mergejudge_recording import Recording

_EVENTS = {
    "addSuccess": "passed",
    "addExpectedFailure": "passed",
    "addSkip": "skipped",
    "addError": "failed",
    "addFailure": "failed",
    "addUnexpectedSuccess": "failed",
}
_FIXTURE = re.compile(r"\w+ \((.+)\)")  # as in "setUpClass (test_shop.Cart)"
_NOT_LOADED = re.compile(r"unittest\.loader\.\w+\.(.+)")


def watch(program: Any) -> None:
    """`program` is the class unittest.TestProgram, which loads and runs the tests when it is created."""
    create = program.__init__

    def create_and_record(self: Any, *args: Any, **options: Any) -> None:
        recording = Recording.claim("unittest")
        if recording is None:
            create(self, *args, **options)
            return
        recording.start()
        recording.hide()
        recorder = Recorder(recording)
        self.runTests = lambda: recorder.run(self)
        try:
            create(self, *args, **options)
        finally:
            recorder.save(getattr(self, "result", None))
            recording.release()

    program.__init__ = create_and_record


class Recorder:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._process = os.getpid()
        self._clock = time.perf_counter  # tests may replace the module's
        self._started = 0.0
        self._identities: dict[str, tuple[str, str, str | None]] = {}
        self._in_summary = 0
        self._was_cut_short = False
        self._has_started = False

    def run(self, program: Any) -> None:
        self._has_started = True
        if self._recording.is_selective:
            self._select(program.test)
        program.test = _WatchedSuite(program.test, self._listen)
        try:
            type(program).runTests(program)
        except SystemExit as stop:
            # Python 3.12 exits with 5 if no test ran, but the wanted tests may be a later command's.
            if not (self._recording.is_selective and stop.code == 5 and hasattr(program, "result")):
                raise

    def save(self, result: Any) -> None:
        """There is no result if the run was interrupted, or if it never started."""
        if os.getpid() == self._process and (result or not self._has_started):
            has_stopped = not result or result.shouldStop or self._was_cut_short
            self._recording.save(not has_stopped, self._in_summary)

    def _select(self, suite: Any) -> None:
        """In place, since a suite of the user's own class may set things up."""
        kept = []
        for test in suite:
            if hasattr(test, "_tests"):
                self._select(test)
                kept.append(test)
            elif not hasattr(test, "id") or self._recording.wants(self._identify(test)[0], "."):
                kept.append(test)
        suite._tests = kept

    def _listen(self, result: Any) -> None:
        for method in (*_EVENTS, "addSubTest", "startTest", "stopTest"):
            if hasattr(result, method):
                setattr(result, method, self._noting(method, getattr(result, method)))

    def _noting(self, method: str, original: Callable[..., Any]) -> Callable[..., Any]:
        def call(test: Any, *details: Any, **options: Any) -> Any:
            self._note(method, getattr(test, "test_case", test) if _is_subtest(test) else test, details)
            return original(test, *details, **options)

        return call

    def _note(self, method: str, test: Any, details: tuple[Any, ...]) -> None:
        detail = details[-1] if details else None
        if method == "startTest":
            self._recording.forget(self._identify(test)[0])
            self._started = self._clock()
        elif method == "stopTest":
            self._recording.note(*self._identify(test), "timed", self._clock() - self._started)
        elif method == "addSubTest" and detail is None:
            self._recording.note(*self._identify(test), "subtest passed")
        else:
            event = _EVENTS.get(method, "failed")
            self._recording.note(*self._identify(test), event, 0, _message(detail))
            self._in_summary += 1
            self._was_cut_short |= event == "failed" and _whole_group(test) is not None

    def _identify(self, test: Any) -> tuple[str, str, str | None]:
        """The id, name and file. They are worked out before the test can replace the functions that this needs."""
        if test.id() not in self._identities:
            self._identities[test.id()] = self._work_out_identity(test)
        return self._identities[test.id()]

    def _work_out_identity(self, test: Any) -> tuple[str, str, str | None]:
        group = _whole_group(test)
        id_ = self._recording.stable(group or test.id())
        module = sys.modules.get(type(test).__module__)
        path = getattr(module, "__file__", None)
        file = self._recording.in_repository(path) if path and not group else None
        return id_, id_.rpartition(".")[2], file


class _WatchedSuite:
    """Shows us the result object, whichever runner makes it."""

    def __init__(self, suite: Any, listen: Callable[[Any], None]) -> None:
        self._suite = suite
        self._listen = listen

    def __call__(self, result: Any) -> Any:
        self._listen(result)
        return self._suite(result)

    def __iter__(self) -> Iterator[Any]:
        yield from self._suite

    def __getattr__(self, name: str) -> Any:
        return getattr(self._suite, name)


def _is_subtest(test: Any) -> bool:
    return type(test).__name__ == "_SubTest"


def _whole_group(test: Any) -> str | None:
    """The module or class, if this stands for one that could not be imported or set up."""
    found = (_FIXTURE if type(test).__name__ == "_ErrorHolder" else _NOT_LOADED).fullmatch(test.id())
    return found[1] if found else None


def _message(detail: Any) -> str:
    """The detail is the reason for a skip, or what sys.exc_info() gives."""
    if isinstance(detail, tuple):
        return "".join(traceback.format_exception_only(*detail[:2]))
    return str(detail or "")
