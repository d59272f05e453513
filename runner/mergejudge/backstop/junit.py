"""Finds the JUnit reports that a test run wrote, and counts the tests in them."""

import glob
import io
import posixpath
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

from mergejudge.backstop.counting import MAX_NAMED
from mergejudge.core.errors import NoResult
from mergejudge.core.git import ask_git
from mergejudge.core.text import one_line
from mergejudge.repo.tree import Tree
from mergejudge.results.case_result import TestCounts
from mergejudge.sandbox.base import SETUP_TIMEOUT, TMP, WORKSPACE, KnownFiles, Sandbox

MAX_JUNIT_BYTES = 100_000_000
_SUITES = ("testsuite", "testsuites")
_FAILED = {"fail", "failed", "failure", "error", "errored"}
_SKIPPED = {"skip", "skipped", "notrun", "disabled", "ignored"}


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


def from_reports(files: Mapping[str, bytes], place: str) -> TestCounts:
    """A failure in one report counts, even if another cannot be read."""
    counts = []
    errors = []
    for name, content in files.items():
        try:
            counts.append(from_junit(place if name == "." else name, content))
        except NoResult as error:
            errors.append(error)
    total = TestCounts.sum(filter(None, counts))
    if errors and not total.failed:
        raise errors[0]
    if not any(counts):
        raise NoResult(f"the tests wrote no JUnit file at {place}")
    return total


def from_junit(name: str, content: bytes) -> TestCounts | None:
    """None for XML of another kind, such as a coverage report."""
    try:
        events = iterparse(io.BytesIO(content), ["start"])
        _, root = next(events)
        if _tag(root) not in _SUITES:
            return None
        elements = [root, *(element for _, element in events)]
    except (ParseError, ValueError, LookupError) as error:
        raise NoResult(f"the JUnit file {name} cannot be read ({error})") from None
    cases = [element for element in elements if _tag(element) == "testcase"]
    failed = [case for case in cases if _outcomes(case) & _FAILED]
    skipped = [case for case in cases if _outcomes(case) & _SKIPPED and not _outcomes(case) & _FAILED]
    failing = [".".join(filter(None, (case.get("classname"), case.get("name")))) for case in failed]
    failing += [suite.get("name") or name for suite in _broken_suites(elements)]
    return TestCounts(
        passed=len(cases) - len(failed) - len(skipped),
        failed=len(failing),
        skipped=len(skipped),
        failing=[one_line(each, 300) for each in failing[:MAX_NAMED]],
    )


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
        shows_a_failure = _tag(element) == "testcase" and _outcomes(element) & {*_FAILED, "flakyFailure", "flakyError"}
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
