"""Finds the JUnit reports that a test run wrote, and reads the tests in them."""

import glob
import io
import posixpath
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

from mergejudge.backstop.counting import from_results
from mergejudge.core.errors import NoResult
from mergejudge.core.git import ask_git
from mergejudge.core.text import printable, shorten
from mergejudge.repo.tree import Tree
from mergejudge.results.case_result import TestCounts
from mergejudge.results.test_result import TestResult
from mergejudge.sandbox.base import SETUP_TIMEOUT, TMP, WORKSPACE, KnownFiles, Sandbox

MAX_JUNIT_BYTES = 100_000_000
_SUITES = ("testsuite", "testsuites")
_FAILED = {"fail", "failed", "failure", "error", "errored"}
_SKIPPED = {"skip", "skipped", "notrun", "disabled", "ignored"}
_RETRIED = {"flakyFailure", "flakyError"}
_MAX_MESSAGE = 4_000
# XML forbids the escape character, but runners copy it from a test's output.
_COLOUR = re.compile(rb"(?:\x1b|&#0*27;|&#x0*1[bB];)(?:\[[0-9;?]*[A-Za-z])?")
_SANDBOX_FOLDER = re.compile(r"(?:/[\w.-]+)*/mergejudge-sandbox-\w+")


@dataclass(frozen=True)
class Reports:
    """Watches a file or folder in the sandbox for reports that a test run creates or changes."""

    sandbox: Sandbox
    place: str
    committed: KnownFiles
    earlier: Mapping[str, bytes]

    @classmethod
    async def watch(cls, sandbox: Sandbox, tree: Tree, junit: str | None) -> "Reports":
        """Call it before the run. With no `junit`, it watches the file that we tell pytest to write."""
        if junit is None:
            await sandbox.run('rm -f "$TMPDIR/junit.xml"', SETUP_TIMEOUT)
            return cls(sandbox, f"{TMP}/junit.xml", KnownFiles(), {})
        # A single report is removed, since the run may write the very same bytes. A folder may hold other things.
        path = shlex.quote(f"./{junit}")
        await sandbox.run(f"[ -d {path} ] || rm -f {path}", SETUP_TIMEOUT)
        prefix = "" if junit == "." else f"{junit}/"
        tracked = {name.removeprefix(prefix): tree.root / name for name in tree.files if name.startswith(prefix)}
        tracked_reports = {name: file for name, file in tracked.items() if not _is_not_a_report(name)}
        committed = KnownFiles(tracked_reports, _is_not_a_report)
        place = posixpath.normpath(f"{WORKSPACE}/{junit}")
        return cls(sandbox, place, committed, (await sandbox.collect(place, MAX_JUNIT_BYTES, committed)).files)

    async def written(self) -> dict[str, bytes]:
        found = await self.sandbox.collect(self.place, MAX_JUNIT_BYTES, self.committed)
        return {name: content for name, content in found.files.items() if self.earlier.get(name) != content}

    async def remove(self, names: Iterable[str]) -> None:
        """A later run in this sandbox may write the very same bytes."""
        paths = [posixpath.normpath(f"{self.place}/{name}") for name in names]
        inside = [f"./{path.removeprefix(f'{WORKSPACE}/')}" for path in paths if path.startswith(f"{WORKSPACE}/")]
        if inside:
            await self.sandbox.run("xargs -0 rm -f", SETUP_TIMEOUT, "\0".join(inside).encode())


def untracked_reports(root: Path, pattern: str) -> dict[str, bytes]:
    """The reports that another job of the workflow left in the checkout."""
    matches = [root / match for match in sorted(glob.glob(pattern, root_dir=root, recursive=True))]  # noqa: PTH207
    paths = [file for path in matches for file in (sorted(path.rglob("*.xml")) if path.is_dir() else [path])]
    committed = {root / name for name in (ask_git(root, "ls-files", "-z") or "").split("\0")}
    # A committed report proves nothing, and neither does one that is reached through a committed link.
    paths = [path for path in paths if committed.isdisjoint([path.resolve(), path, *path.parents[: -len(root.parts)]])]
    if sum(path.stat().st_size for path in paths if path.is_file()) > MAX_JUNIT_BYTES:
        raise NoResult(f"the JUnit files are larger than the limit of {MAX_JUNIT_BYTES:,} bytes")
    return {str(path): path.read_bytes() for path in paths if path.is_file()}


def from_reports(files: Mapping[str, bytes], place: str, *, succeeded: bool = False) -> TestCounts:
    return from_results(read_reports(files, place, succeeded=succeeded)[0])


def read_reports(files: Mapping[str, bytes], place: str, *, succeeded: bool) -> tuple[list[TestResult], bool]:
    """The tests, and whether every report could be read. A failure in one counts, even if another cannot be read."""
    reports = []
    errors = []
    for name, content in sorted(files.items()):
        try:
            reports.append(from_junit(place if name == "." else name, content, succeeded=succeeded))
        except NoResult as error:
            errors.append(error)
    tests = [test for report in reports for test in report or ()]
    if errors and not any(test.outcome == "failed" for test in tests):
        raise errors[0]
    if all(report is None for report in reports):
        raise NoResult(f"the tests wrote no JUnit file at {place}")
    return tests, not errors


def from_junit(name: str, content: bytes, *, succeeded: bool = False) -> list[TestResult] | None:
    """None for XML of another kind, such as a coverage report. Reruns are believed only if the command succeeded."""
    cases = cases_in(name, content, succeeded=succeeded)
    return None if cases is None else [test for _, test in cases]


def cases_in(name: str, content: bytes, *, succeeded: bool = False) -> list[tuple[Element, TestResult]] | None:
    """As from_junit(), with the element of each result."""
    is_utf16 = b"\0" in content[:4]
    try:
        events = iterparse(io.BytesIO(content if is_utf16 else _COLOUR.sub(b"", content)), ["start"])
        _, root = next(events)
        if _tag(root) not in _SUITES:
            return None
        elements = [root, *(element for _, element in events)]
    except (ParseError, ValueError, LookupError) as error:
        raise NoResult(f"the JUnit file {name} cannot be read ({error})") from None
    results = {element: _result_of(element) for element in elements if _tag(element) == "testcase"}
    for suite in elements:
        cases = [child for child in suite if child in results]
        if suite.get("name") == "pytest":
            _merge_empty_attempts(cases, results)
        if succeeded:
            _merge_reruns([case for case in cases if case in results], results)
    broken = [
        (suite, TestResult(id=title, name=title, outcome="failed", message=_message(suite)))
        for suite in _broken_suites(elements)
        for title in [suite.get("name") or name]
    ]
    return [*results.items(), *broken]


def with_pytest_ids(tests: list[TestResult], tree: Tree, folder: str) -> list[TestResult]:
    """Turns tests.test_a.Cart.test_b back into tests/test_a.py::Cart::test_b, the id that our plugin gives."""
    files: dict[str, list[str]] = {}  # by module name, from any folder that may be pytest's root
    for path in (path for path in tree.files if path.endswith(".py")):
        parts = path.removesuffix(".py").split("/")
        for start in range(len(parts)):
            files.setdefault(".".join(parts[start:]), []).append(path)

    def renamed(test: TestResult) -> TestResult:
        dotted, bracket, parameters = test.id.partition("[")
        parts = dotted.split(".")
        for end in range(len(parts), 0, -1):
            # The last part is a test's name, unless the whole file failed or was skipped.
            is_possible = end < len(parts) or test.name == dotted
            if is_possible and (paths := files.get(".".join(parts[:end]))):
                file = min(paths, key=lambda path: (not path.startswith(f"{folder}/"), len(path)))
                id_ = "::".join([file, *parts[end:]]) + bracket + parameters
                return test.model_copy(update={"id": id_, "file": file})
        return test

    return list(map(renamed, tests))


def _result_of(case: Element) -> TestResult:
    name = case.get("name", "")
    seconds = case.get("time", "")
    outcomes = _outcomes(case)
    # Node lists the failure of a test that is marked as unfinished, but does not count it.
    is_todo = any(_tag(child) == "skipped" and child.get("type") == "todo" for child in case)
    has_failed = bool(outcomes & _FAILED) and not is_todo
    file = _SANDBOX_FOLDER.sub("", case.get("file", "")).removeprefix(f"/{WORKSPACE}/")
    return TestResult(
        id=_SANDBOX_FOLDER.sub("", ".".join(filter(None, (case.get("classname"), name)))),
        name=re.sub(r"(?<=\w)(\[.*\]|\(\))$", "", name),
        file=file if file and not file.startswith("/") else None,
        outcome="failed" if has_failed else "skipped" if outcomes & _SKIPPED else "passed",
        seconds=float(seconds) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", seconds) else 0,
        message=_message(case),
        was_retried=bool(outcomes & _RETRIED),
    )


def _message(element: Element) -> str:
    details = (child for child in element if _tag(child) in _FAILED | _SKIPPED | _RETRIED)
    texts = dict.fromkeys((text or "").strip() for child in details for text in (child.get("message"), child.text))
    return shorten(printable("\n".join(filter(None, texts))), _MAX_MESSAGE)


def _merge_empty_attempts(cases: list[Element], results: dict[Element, TestResult]) -> None:
    """pytest-rerunfailures lists each failed attempt as if it had passed. pytest itself lists a test only once."""
    for case, following in pairwise(cases):
        if results[case].outcome == "passed" and results[case].id == results[following].id:
            del results[case]
            results[following] = results[following].model_copy(update={"was_retried": True})


def _merge_reruns(cases: list[Element], results: dict[Element, TestResult]) -> None:
    """Where one suite lists a test as failed and at last as passed, only the pass is kept."""
    attempts: dict[tuple[str | None, ...], list[Element]] = {}
    for case in filter(_has_a_unique_name, cases):
        attempts.setdefault(tuple(map(case.get, ("classname", "name", "file", "line"))), []).append(case)
    for *earlier, last in attempts.values():
        if results[last].outcome == "passed" and {results[case].outcome for case in earlier} == {"failed"}:
            messages = [results.pop(case).message for case in earlier]
            results[last] = results[last].model_copy(update={"was_retried": True, "message": messages[-1]})


def _has_a_unique_name(case: Element) -> bool:
    """A function has one in its class or package. Tests that are named by free text, as in JavaScript, may not."""
    name = case.get("name", "")
    group = case.get("classname", "").strip()
    is_a_real_group = group not in ("", "test", name.strip()) and not re.search(r"\.[cm]?[jt]sx?$", group)
    return is_a_real_group and bool(re.fullmatch(r"\S+", name))


def _broken_suites(elements: list[Element]) -> list[Element]:
    """The suites that have an error of their own, or that count a failure which none of their tests shows."""
    broken = []
    explained = set[Element]()
    for element in reversed(elements):  # children before their parents
        is_explained = any(child in explained for child in element)
        if _tag(element) in _SUITES:
            counts_a_failure = any(element.get(key, "").strip().lstrip("0").isdigit() for key in ("errors", "failures"))
            if any(_tag(child) in _FAILED for child in element) or (counts_a_failure and not is_explained):
                broken.append(element)
                explained.add(element)
        # Maven may count a test as a failure although it passed on a rerun.
        shows_a_failure = _tag(element) == "testcase" and _outcomes(element) & (_FAILED | _RETRIED)
        if is_explained or shows_a_failure:
            explained.add(element)
    return broken[::-1]


def _outcomes(case: Element) -> set[str]:
    """Runners give a test's outcome as a child or as an attribute."""
    return {*map(_tag, case), case.get("status", "").lower(), case.get("result", "").lower()}


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _is_not_a_report(name: str) -> bool:
    return name != "." and not name.endswith(".xml")
