"""Each test's result from the TRX reports of `dotnet test`, which the script in dotnet_hook/ asks for."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Literal
from xml.etree.ElementTree import Element, ParseError, fromstring

from mergejudge.backstop.reporters.base import NOT_REACHED, RESULTS, FinishedRun, Report
from mergejudge.backstop.reporters.classes import file_of_class
from mergejudge.backstop.reporters.wrapping import WrappingReporter, copy_new_files
from mergejudge.core.errors import NoResult
from mergejudge.results.test_result import TestResult

_OWN_REPORTS = "dotnet-own"
_OUTCOMES: dict[str, Literal["passed", "skipped"]] = {
    "Passed": "passed",
    **dict.fromkeys(("NotExecuted", "Inconclusive", "NotRunnable", "Pending"), "skipped"),
}
_BUILD_ERROR = re.compile(r": error [A-Z]+\d+: ")
_CONTROL_CHARACTER = re.compile(rb"&#x(?:[0-8BCEF]|1[0-9A-F]);")  # XML forbids them
_OTHER_PLATFORM = re.compile(r"^ *Run tests: '|Tests succeeded: '", re.M)  # Microsoft.Testing.Platform ignores --logger


class DotnetReporter(WrappingReporter):
    program = "dotnet"

    def gather(self) -> str:
        return f'[ ! -f "${RESULTS}/dotnet-has-own-reports" ] || {copy_new_files("*.trx", _OWN_REPORTS)}'

    def read(self, run: FinishedRun) -> Report:
        if _OTHER_PLATFORM.search(run.output):
            return NOT_REACHED
        ours = run.files_under("dotnet")
        files = [content for name, content in ours.items() if name.endswith(".trx")]
        for path, content in run.files_under(_OWN_REPORTS).items():
            if path not in run.tree and not re.search(r"(^|/)(bin|obj)/", path):  # test data is copied there
                files.append(content)
        if not (ours or files):
            return NOT_REACHED
        # Projects finish in any order, and so do a project's target frameworks.
        reports = [_report_of(run, trx) for trx in sorted(map(_parsed, files), key=_assembly_of)]
        built = Report(ran_every_test=not _BUILD_ERROR.search(run.output))
        return Report.joined([built, *reports])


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
        return Report([*tests, TestResult(id=name, name=name, outcome="failed", message=run.message(errors))])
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
