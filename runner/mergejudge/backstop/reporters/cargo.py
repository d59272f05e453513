"""Each test's result from cargo test and cargo nextest, which the script in cargo_hook/ saves."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from mergejudge.backstop.junit import cases_in
from mergejudge.backstop.reporters.base import RESULTS, FinishedRun, Report, as_text
from mergejudge.backstop.reporters.libtest import read_cargo_test
from mergejudge.backstop.reporters.wrapping import WrappingReporter, copy_new_files
from mergejudge.core.errors import NoResult
from mergejudge.results.test_result import TestResult

_OWN_REPORTS = "nextest-own"
_RAN_EVERY_TEST = re.compile(r"^ *Summary \[.*\] \d+ tests? run", re.M)  # after an early stop, it says 2/5 tests


class CargoReporter(WrappingReporter):
    program = "cargo"

    def gather(self) -> str:
        """Where the repository's settings name a report, nextest writes only that one."""
        return f'[ ! -d "${RESULTS}/nextest" ] || {copy_new_files("*/nextest/*.xml", _OWN_REPORTS)}'

    def read(self, run: FinishedRun) -> Report:
        reports = [read_cargo_test(run, start) for start in run.starts_of("cargo")]
        if starts := run.starts_of("nextest"):
            finished = all(_RAN_EVERY_TEST.search(as_text(start.get("output", b""))) for start in starts)
            reports.append(Report(list(_nextest_results(run, starts)), finished))
        return Report.joined(reports)


def _nextest_results(run: FinishedRun, starts: list[dict[str, bytes]]) -> Iterator[TestResult]:
    own = run.files_under(_OWN_REPORTS)
    for content in [*(start["junit.xml"] for start in starts if "junit.xml" in start), *own.values()]:
        for case, test in cases_in("of nextest", content) or ():
            id_ = f"{case.get('classname')} > {test.name}"
            if test.outcome == "passed" and _exited_early(case):
                raise NoResult(f"the test {id_} exited before it had finished")
            yield test.model_copy(update={"id": id_, "name": test.name.rpartition("::")[2]})


def _exited_early(case: Element) -> bool:
    """nextest passes any test whose process ends with exit code 0."""
    output = case.findtext("system-out", "")
    return output.lstrip().startswith("running 1 test\n") and "test result: " not in output
