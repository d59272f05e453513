"""Each test's result from `bun test`, whose report and stderr the script in bun_hook/ saves."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from mergejudge.backstop.junit import cases_in
from mergejudge.backstop.reporters.base import FinishedRun, Report, as_text
from mergejudge.backstop.reporters.wrapping import WrappingReporter
from mergejudge.core.errors import NoResult
from mergejudge.results.test_result import TestResult

_FINISHED = re.compile(r"^Ran \d+ tests? across ", re.M)
_FILE = re.compile(r"^(?:::group::)?(\S.*\.[cm]?[jt]sx?):$", re.M)
_RESULT = re.compile(
    r"^(?:\((?:pass|fail|skip|todo)\)|[\u2713\u2717]) (.*?)(?: \(attempt \d+\))?(?: \[[\d.]+m?s\])?$", re.M
)
_RETRIED = re.compile(r"^\S+ (.*) \(attempt \d+\)", re.M)
_OUTSIDE_A_TEST = re.compile(r"^# Unhandled error between tests\n-+\n(.*?)^-+$", re.M | re.S)
_QUOTED_SOURCE = re.compile(r"^ *(\d+ \| .*|\^)\n", re.M)  # an edit nearby would make it another failure
_HOOK = "(unnamed)"  # the name of a failed beforeAll or afterAll, which counts for its group


class BunReporter(WrappingReporter):
    program = "bun"

    def read(self, run: FinishedRun) -> Report:
        return Report.joined([_report_of(run, start) for start in run.starts_of("bun")])


def _report_of(run: FinishedRun, start: Mapping[str, bytes]) -> Report:
    output = _QUOTED_SOURCE.sub("", as_text(start.get("output", b"")))
    if not _FINISHED.search(output):
        raise NoResult("bun test stopped before it reported its results")
    folder = as_text(start["folder"]).removesuffix("\n")
    messages = defaultdict[str, str](str)
    errors = defaultdict[str, str](str)  # by file. The report leaves them out
    for name, text in _pairs(_FILE.split(output)[1:]):
        file = run.path_of(folder, name)
        for error in _OUTSIDE_A_TEST.findall(text):
            errors[file] += error
        for message, title in _pairs(_RESULT.split(text)[:-1]):
            messages[f"{file} > {title}"] += message
    tests = [
        test.model_copy(update={"message": run.message(messages[test.id])}) if test.outcome == "failed" else test
        for test in _tests_in(run, folder, start)
    ]
    has_broken_hook = any(test.name == _HOOK for test in tests)
    tests = [test.model_copy(update={"id": test.id.removesuffix(f" > {_HOOK}")}) for test in tests]
    for file, error in errors.items():
        tests.append(TestResult(id=file, name=file, file=file, outcome="failed", message=run.message(error)))
    return Report(tests, ran_every_test=not (errors or has_broken_hook or "Bailed out after" in output))


def _tests_in(run: FinishedRun, folder: str, start: Mapping[str, bytes]) -> list[TestResult]:
    """The report lists each attempt of a test, and they look just like the rows of a test.each() with one title."""
    report = start.get("junit.xml")
    retried = set(_RETRIED.findall(as_text(start["output"])))
    tests: list[TestResult] = []
    last_place = None
    for case, test in (cases_in("of bun", report) or ()) if report else ():
        file = run.path_of(folder, case.get("file", ""))
        name = run.without_root(case.get("name", ""))
        groups = run.without_root(html.unescape(case.get("classname", ""))).split(" > ")[::-1]
        title = " > ".join(filter(None, [*groups, name]))
        id_ = f"{file} > {title}"
        place = id_, case.get("line")
        follows_a_failure = place == last_place and tests[-1].outcome == "failed"
        was_retried = follows_a_failure and (title in retried or start.get("exit") == b"0\n")
        if was_retried:
            tests.pop()
        tests.append(test.model_copy(update={"id": id_, "name": name, "file": file, "was_retried": was_retried}))
        last_place = place
    return tests


def _pairs(parts: list[str]) -> Iterator[tuple[str, str]]:
    return zip(parts[::2], parts[1::2], strict=True)
