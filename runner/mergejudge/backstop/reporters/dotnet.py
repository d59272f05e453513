"""Each test's result from the TRX reports of `dotnet test`, which the script in dotnet_hook/ asks for."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Literal
from xml.etree.ElementTree import Element, ParseError, fromstring

from mergejudge.backstop.reporters.base import NOT_REACHED, FinishedRun, Report, as_text
from mergejudge.backstop.reporters.classes import file_of_class
from mergejudge.backstop.reporters.wrapping import WrappingReporter
from mergejudge.core.errors import NoResult
from mergejudge.results.test_result import TestResult

_OUTCOMES: dict[str, Literal["passed", "skipped"]] = {
    "Passed": "passed",
    **dict.fromkeys(("NotExecuted", "Inconclusive", "NotRunnable", "Pending"), "skipped"),
}
_BUILD_ERROR = re.compile(r": error [A-Z]+\d+: ")
_CONTROL_CHARACTER = re.compile(rb"&#x(?:[0-8BCEF]|1[0-9A-F]);")  # XML forbids them
_COMPILER_ERROR = re.compile(r"^(.*: error (?:CS|FS|BC)\d+: .*) \[(.+?proj)\b.*\]$", re.M)
# From Microsoft.Testing.Platform, which ignores --logger, and from MSBuild's terminal logger.
_OTHER_OUTPUT = re.compile(r"Run tests: '|Tests succeeded: '|^Test summary: ", re.M)


class DotnetReporter(WrappingReporter):
    program = "dotnet"

    def read(self, run: FinishedRun) -> Report:
        return Report.joined([_report_of_start(run, start) for start in run.starts_of("dotnet")])


def _report_of_start(run: FinishedRun, start: Mapping[str, bytes]) -> Report:
    output = as_text(start.get("output", b""))
    files = [_parsed(content) for name, content in start.items() if name.endswith(".trx")]
    if not files and _OTHER_OUTPUT.search(output):
        return NOT_REACHED
    # Projects finish in any order, and so do a project's target frameworks.
    reports = [_report_of(run, trx) for trx in sorted(files, key=_assembly_of)]
    errors = defaultdict[str, set[str]](set)
    for error, project in _COMPILER_ERROR.findall(output) if start.get("exit") != b"0\n" else ():
        errors[PurePosixPath(project).stem].add(error)
    unbuilt = [_failed(project, run.message("\n".join(sorted(each)))) for project, each in sorted(errors.items())]
    return Report.joined([*reports, Report(unbuilt, ran_every_test=not _BUILD_ERROR.search(output))])


def _failed(project: str, message: str) -> TestResult:
    return TestResult(id=project, name=project, outcome="failed", message=message)


def _parsed(content: bytes) -> Element:
    try:
        return fromstring(_CONTROL_CHARACTER.sub(b"", content))
    except (ParseError, ValueError, LookupError) as error:
        raise NoResult(f"a TRX file cannot be read ({error})") from None


def _assembly_of(trx: Element) -> str:
    return min((method.get("codeBase", "") for method in trx.iterfind(".//{*}TestMethod")), default="")


def _report_of(run: FinishedRun, trx: Element) -> Report:
    tests = sorted(_tests_in(run, trx), key=lambda test: test.id)
    errors = "\n".join(info.findtext("{*}Text", "") for info in trx.iterfind(".//{*}RunInfo[@outcome='Error']"))
    # xUnit logs each failed test as an error of the run too.
    has_failed_alone = (
        all(test.outcome != "failed" for test in tests) and trx.find("{*}ResultSummary[@outcome='Failed']") is not None
    )
    if has_failed_alone or "test run was aborted" in errors:
        name = PurePosixPath(_assembly_of(trx)).stem or "(unknown project)"
        return Report([*tests, _failed(name, run.message(errors))])
    return Report(tests, ran_every_test=True)


def _tests_in(run: FinishedRun, trx: Element) -> Iterator[TestResult]:
    methods = {
        test.get("id"): method for test in trx.iterfind(".//{*}UnitTest") for method in test.iterfind("{*}TestMethod")
    }
    for result in trx.iterfind(".//{*}UnitTestResult"):
        if result.find("{*}InnerResults") is not None:  # its rows of data follow
            continue
        method = methods.get(result.get("testId"), Element("TestMethod"))
        group = method.get("className", "").partition(",")[0]
        title = run.without_root(result.get("testName", "")).removeprefix(f"{group}.")
        assembly = run.path_of(method.get("codeBase", ""))
        project, in_bin, _ = assembly.rpartition("/bin/")
        time = re.fullmatch(r"(\d+):(\d+):(\d+(?:\.\d+)?)", result.get("duration", ""))
        yield TestResult(
            id=" > ".join(filter(None, [PurePosixPath(assembly).stem, group, title])),
            name=(method.get("name") or title).partition("(")[0],
            file=file_of_class(run.tree, project if in_bin else ".", group),
            outcome=_OUTCOMES.get(result.get("outcome", ""), "failed"),
            seconds=int(time[1]) * 3600 + int(time[2]) * 60 + float(time[3]) if time else 0,
            message=run.message(result.findtext("{*}Output/{*}ErrorInfo/{*}Message", "")),
        )
