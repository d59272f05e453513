"""Each test's result from PHPUnit's JUnit report, which the file in phpunit_hook/ asks for."""

import re
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

from mergejudge.backstop.junit import cases_in
from mergejudge.backstop.reporters.base import PLUGINS, FinishedRun, Report, Reporter, as_text
from mergejudge.backstop.reporters.wrapping import files_in
from mergejudge.core.errors import NoResult
from mergejudge.results.test_result import TestResult

_HOOK = "phpunit_hook"
_CAN_PREPEND = 'exit(ini_get("auto_prepend_file") || ini_get("open_basedir") ? 1 : 0);'
_STOPS_EARLY = re.compile(r"^--stop-on-|\bstopOn\w+=.true", re.M)
_RISKY = re.compile(
    r"PHPUnit.Framework.(Risky|UnintentionallyCovered|CoveredCodeNotExecuted|MissingCovers|OutputError)"
)


class PHPUnitReporter(Reporter):
    def files(self) -> Mapping[str, bytes]:
        return files_in(_HOOK)

    def prepare(self, only: Sequence[TestResult]) -> str:
        # The condition leaves alone a PHP that has its own file to prepend, or that may not read ours.
        # An empty entry in the list of folders stands for PHP's default one.
        return f"""if php -r '{_CAN_PREPEND}' >/dev/null 2>&1; then
echo "auto_prepend_file='${PLUGINS}/{_HOOK}/prepend.php'" >"${PLUGINS}/{_HOOK}/mergejudge.ini"
export PHP_INI_SCAN_DIR="${{PHP_INI_SCAN_DIR:-}}:${PLUGINS}/{_HOOK}"
fi"""

    def read(self, run: FinishedRun) -> Report:
        return Report.joined([_report_of(run, start) for start in run.starts_of("phpunit")])


def _report_of(run: FinishedRun, start: Mapping[str, bytes]) -> Report:
    if not start.get("junit.xml"):
        raise NoResult("PHPUnit stopped before it reported its results")
    tests = [_result_of(run, case, test) for case, test in cases_in("of PHPUnit", start["junit.xml"]) or ()]
    has_failed = any(test.outcome == "failed" for test in tests)
    return Report(tests, ran_every_test=not (has_failed and _STOPS_EARLY.search(as_text(start["options"]))))


def _result_of(run: FinishedRun, case: Element, test: TestResult) -> TestResult:
    title = run.without_root(case.get("name", ""))
    group = case.get("class", "")
    file = run.path_of(case.get("file", ""))
    outcome = test.outcome
    # Up to version 9, PHPUnit lists a risky test as an error, and a class without tests as a test with a warning.
    errors = [error.get("type", "") for error in case.iterfind("error")]
    if errors and case.find("failure") is None and all(map(_RISKY.match, errors)):
        outcome = "passed"
    elif title == "Warning" and outcome == "passed":
        outcome = "skipped"
    return TestResult(
        id="::".join(filter(None, [group, title])),
        name=title.partition(" with data set ")[0],
        file=file if file in run.tree else None,
        outcome=outcome,
        seconds=test.seconds,
        message=run.message(test.message),
    )
