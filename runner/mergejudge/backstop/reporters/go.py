"""Each test's result from the events of `go test -json`, which the script in go_hook/ saves."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field, ValidationError

from mergejudge.backstop.reporters.base import FinishedRun, Report
from mergejudge.backstop.reporters.wrapping import WrappingReporter
from mergejudge.core.errors import NoResult
from mergejudge.core.text import printable, shorten
from mergejudge.core.values import Value
from mergejudge.results.test_result import TestResult

_MAX_MESSAGE = 10_000
_MAX_PATTERN = 50_000  # an argument has a size limit
_OUTCOMES: dict[str, Literal["passed", "failed", "skipped"]] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_TEST_FUNCTION = re.compile(r"(Test|Example|Fuzz)\w*")
_PROGRESS = re.compile(r"^ *(=== [A-Z]+ |--- (PASS|FAIL|SKIP): ).*\n", re.M)
_NOT_BUILT = re.compile(r"FAIL\t(\S+) \[(build|setup) failed\]")  # before Go 1.24, this line is not JSON


class _Event(Value):
    action: str = Field(validation_alias="Action")
    package: str = Field("", validation_alias="Package")
    test: str = Field("", validation_alias="Test")
    seconds: float = Field(0, validation_alias="Elapsed")
    output: str = Field("", validation_alias="Output")
    building: str = Field("", validation_alias="ImportPath")
    failed_build: str = Field("", validation_alias="FailedBuild")


class GoReporter(WrappingReporter):
    program = "go"
    can_select = True

    def prepare(self, only: Sequence[TestResult]) -> str:
        return f"""if command -v awk >/dev/null; then
export MERGEJUDGE_GO_ONLY={shlex.quote(_pattern_for(only))}
{super().prepare(only)}
fi"""

    def read(self, run: FinishedRun) -> Report:
        written = run.written
        reports: list[Report] = []
        for name in sorted(written):
            if name.startswith("go-") and name.endswith(".jsonl"):
                start = name.removesuffix(".jsonl")
                if f"{start}.exit" not in written:
                    raise NoResult("go test stopped before it reported its results")
                reports += _reports_of(list(_events(written[name])), f"{start}.failfast" in written)
        return Report.joined(reports)


def _pattern_for(only: Sequence[TestResult]) -> str:
    """Selects whole test functions, in every package. It is empty if every test must run, as for a failed package."""
    names = sorted({test.name for test in only})
    pattern = f"^({'|'.join(names)})$"
    return pattern if names and all(map(_TEST_FUNCTION.fullmatch, names)) and len(pattern) < _MAX_PATTERN else ""


def _events(saved: bytes) -> Iterator[_Event]:
    for line in saved.decode(errors="replace").split("\n"):
        if not_built := _NOT_BUILT.match(line):
            yield _Event(action="output", package=not_built[1], output=line)
            yield _Event(action="fail", package=not_built[1])
        elif line.startswith("{"):
            try:
                yield _Event.model_validate_json(line)
            except ValidationError:
                raise NoResult("the report of go test is damaged") from None


def _reports_of(events: list[_Event], fails_fast: bool) -> Iterator[Report]:
    """One for each package."""
    by_package = defaultdict(list)
    build_output = defaultdict(list)
    for event in events:
        if event.package:
            by_package[event.package].append(event)
        else:
            build_output[event.building].append(event.output)
    for package, own in sorted(by_package.items()):
        yield _report_of(package, own, build_output.get(own[-1].failed_build, []), fails_fast)


def _report_of(package: str, events: list[_Event], build_output: list[str], fails_fast: bool) -> Report:
    output = defaultdict(list, {"": list(build_output)})  # by test. The package's own is under ""
    running = {}
    tests: dict[str, TestResult] = {}
    for event in events:
        output[event.test].append(event.output)
        if event.action in ("run", "cont"):
            running[event.test] = event
        elif event.action == "pause":
            running.pop(event.test, None)
        elif event.test and event.action in _OUTCOMES:
            running.pop(event.test, None)
            if event.test not in tests or tests[event.test].outcome != "failed":  # -count repeats a test
                tests[event.test] = _result(package, event.test, event.action, event.seconds, output[event.test])
    for name in list(running):  # before Go 1.20, output with no final newline hides the event that follows it
        if hidden := re.search(rf"--- (PASS|FAIL|SKIP): {re.escape(name)} \(", "".join(output[name])):
            tests[name] = _result(package, name, hidden[1].lower(), 0, output[name])
            del running[name]
    ending = next((event for event in reversed(events) if not event.test and event.action in _OUTCOMES), None)
    if ending is None:
        raise NoResult("go test stopped before it reported its results")
    if ending.action != "fail":
        return Report(list(tests.values()), ran_every_test=True)
    # A panic, a timeout or os.Exit() ends the package's process before it prints its own FAIL.
    finished = "FAIL\n" in output[""] and not running
    for name in running:
        tests[name] = _result(package, name, "fail", 0, output[name] + output[""])
    if all(test.outcome != "failed" for test in tests.values()):
        tests[""] = _result(package, "", "fail", ending.seconds, output[""])
    return Report(list(tests.values()), ran_every_test=finished and not fails_fast)


def _result(package: str, test: str, action: str, seconds: float, output: list[str]) -> TestResult:
    message = "" if action == "pass" else _PROGRESS.sub("", printable("".join(output))).strip()
    return TestResult(
        id=f"{package}.{test}" if test else package,
        name=test.partition("/")[0] or package,
        outcome=_OUTCOMES[action],
        seconds=seconds,
        message=shorten(message, _MAX_MESSAGE),
    )
