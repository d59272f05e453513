"""Each test's result from the reports that Maven's Surefire and Failsafe plugins write anyway."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from mergejudge.backstop.junit import cases_in
from mergejudge.backstop.reporters.base import NOT_REACHED, RESULTS, FinishedRun, Report, Reporter, as_text
from mergejudge.backstop.reporters.classes import file_of_class
from mergejudge.backstop.reporters.wrapping import copy_new_files
from mergejudge.core.errors import NoResult
from mergejudge.results.test_result import TestResult

_ARGUMENTS = "maven-arguments"
_REPORTS = "maven-reports"
# Test data, a build that a test ran, Gradle's reports, and the second copy that TestNG writes.
_NOT_A_REPORT = re.compile(r"(^|/)(src|(test-)?classes|test-results|junitreports)/|target/(.*/)?target/")
_FAILED_GOAL = re.compile(r"^\[ERROR\] Failed to execute goal (\S+) .*?project ([^\s:]+): (.*?)-> \[Help", re.M | re.S)
_TESTS_FAILED = re.compile(r"There (are|were) test failures")
_CRASHED = re.compile(r"forked VM terminated|error in the forked process|timeout .*in the fork")
_SKIPPED_MODULE = re.compile(r"^\[INFO\] .* SKIPPED$", re.M)
_BEYOND_THE_TESTS = re.compile(r"^(package|integration-test|verify|install|deploy|site|\w[\w.-]*:[\w.:@-]+)$", re.M)
_RUNS_SUREFIRE_AGAIN = re.compile(r"surefire-plugin<(?:(?!</plugin>).)*<execution>", re.S)


class MavenReporter(Reporter):
    def files(self) -> Mapping[str, bytes]:
        return {}

    def prepare(self, only: Sequence[TestResult]) -> str:
        """mvn and mvnw source ~/.mavenrc, and that home is the sandbox's own."""
        line = f'[ ! -d "${{{RESULTS}-}}" ] || printf "%s\\n" "$@" >>"${RESULTS}/{_ARGUMENTS}"'
        return f"""grep -qs {_ARGUMENTS} ~/.mavenrc || printf '\\n%s\\n' '{line}' >>~/.mavenrc"""

    def gather(self) -> str:
        return copy_new_files("*/TEST-*.xml", _REPORTS)

    def read(self, run: FinishedRun) -> Report:
        tests = list(_tests(run))
        if not tests and _ARGUMENTS not in run.written:
            return NOT_REACHED
        has_stopped = False
        for goal, project, message in _FAILED_GOAL.findall(run.output):
            has_crashed = _CRASHED.search(message)
            has_stopped |= bool(has_crashed or not _TESTS_FAILED.match(message))
            if has_crashed or goal.lower().endswith("compile"):
                cause = has_crashed[0] if has_crashed else run.message(message.replace("[ERROR]", ""))
                id_ = f"{project} > {goal.rpartition(':')[2]}"
                tests.append(TestResult(id=id_, name=id_, outcome="failed", message=cause))
        # Where the tests run in Maven's own process, one of them can end it.
        is_cut_off = run.output.rfind("[INFO] Scanning for projects") > run.output.rfind("[INFO] BUILD ")
        if any(test.outcome == "failed" for test in tests):
            has_stopped |= is_cut_off or _may_have_skipped_work(run)
        elif is_cut_off:
            raise NoResult("Maven stopped before its tests had all run")
        return Report(tests, ran_every_test=not has_stopped)


def _tests(run: FinishedRun) -> Iterator[TestResult]:
    for path, content in run.files_under(_REPORTS).items():
        folders = map(str, PurePosixPath(path).parents)
        module = next((folder for folder in folders if f"{folder}/pom.xml" in run.tree), ".")
        if path in run.tree or _NOT_A_REPORT.search(path.removeprefix(f"{module}/")):
            continue
        for case, test in cases_in(path, content) or ():
            group = case.get("classname", "")
            titles = [module.removesuffix("."), group, run.without_root(case.get("name", ""))]
            yield test.model_copy(
                update={
                    "id": " > ".join(filter(None, titles)),
                    "name": re.split(r"[(\[{]", test.name)[0] or group,
                    "file": file_of_class(run.tree, module, group),
                    "message": run.message(re.sub(r"\n\s+at .*", "", test.message)),  # callers change with any edit
                }
            )


def _may_have_skipped_work(run: FinishedRun) -> bool:
    """A failed test ends the build of its module, and of the modules that depend on it."""
    poms = [run.tree.text(path) for path in run.tree.files if PurePosixPath(path).name == "pom.xml"]
    is_quiet = "BUILD " not in run.output  # then Maven does not list the modules that it skipped
    return bool(
        _ARGUMENTS not in run.written
        or _BEYOND_THE_TESTS.search(as_text(run.written[_ARGUMENTS]))
        or _SKIPPED_MODULE.search(run.output)
        or (is_quiet and len(poms) > 1)
        or any(_RUNS_SUREFIRE_AGAIN.search(pom) or "skipAfterFailureCount" in pom for pom in poms)
    )
