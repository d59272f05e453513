"""JUnit reports: which ones a run wrote, and what they say."""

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
    """The files in one place that came into being or changed after `watch`."""

    sandbox: Sandbox
    place: str
    committed: KnownFiles
    earlier: Mapping[str, bytes]

    @classmethod
    async def watch(cls, sandbox: Sandbox, tree: Tree, junit: str | None) -> "Reports":
        """With no `junit`, the place is the one that pytest is told to write to."""
        if junit is None:
            return cls(sandbox, f"{TMP}/junit.xml", KnownFiles(), {})
        # A single report is removed, since the run may write the very same bytes. A folder may hold other things.
        path = shlex.quote(f"./{junit}")
        await sandbox.run(f"[ -d {path} ] || rm -f {path}", SETUP_TIMEOUT)
        prefix = "" if junit == "." else f"{junit}/"
        own = {name.removeprefix(prefix): tree.root / name for name in tree.files if name.startswith(prefix)}
        committed = KnownFiles({name: file for name, file in own.items() if not _is_no_report(name)}, _is_no_report)
        place = posixpath.normpath(f"{WORKSPACE}/{junit}")
        return cls(sandbox, place, committed, (await sandbox.collect(place, MAX_JUNIT_BYTES, committed)).files)

    async def written(self) -> dict[str, bytes]:
        found = await self.sandbox.collect(self.place, MAX_JUNIT_BYTES, self.committed)
        return {name: content for name, content in found.files.items() if self.earlier.get(name) != content}


def untracked_reports(root: Path, pattern: str) -> dict[str, bytes]:
    """Those that a job left in the user's folder."""
    matches = [root / match for match in sorted(glob.glob(pattern, root_dir=root, recursive=True))]  # noqa: PTH207
    paths = [file for path in matches for file in (sorted(path.rglob("*.xml")) if path.is_dir() else [path])]
    committed = {root / name for name in (ask_git(root, "ls-files", "-z") or "").split("\0")}
    # A report that came with the change proves nothing, nor one that a link of the change leads to.
    paths = [path for path in paths if committed.isdisjoint([path.resolve(), path, *path.parents[: -len(root.parts)]])]
    if sum(path.stat().st_size for path in paths if path.is_file()) > MAX_JUNIT_BYTES:
        raise NoResult(f"the JUnit files hold more than {MAX_JUNIT_BYTES:,} bytes")
    return {str(path): path.read_bytes() for path in paths if path.is_file()}


def from_reports(files: Mapping[str, bytes], place: str) -> TestCounts:
    """A failure in one report stands, even if another cannot be read."""
    tallies, errors = [], []
    for name, content in files.items():
        try:
            tallies.append(from_junit(place if name == "." else name, content))
        except NoResult as error:
            errors.append(error)
    total = TestCounts.sum(filter(None, tallies))
    if errors and not total.failed:
        raise errors[0]
    if not any(tallies):
        raise NoResult(f"there is no fresh JUnit file at {place}")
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
    failed = [case for case in cases if _words(case) & _FAILED]
    skipped = [case for case in cases if _words(case) & _SKIPPED and not _words(case) & _FAILED]
    failing = [".".join(filter(None, (case.get("classname"), case.get("name")))) for case in failed]
    failing += [suite.get("name") or name for suite in _broken_suites(elements)]
    return TestCounts(
        passed=len(cases) - len(failed) - len(skipped),
        failed=len(failing),
        skipped=len(skipped),
        failing=[one_line(each, 300) for each in failing[:MAX_NAMED]],
    )


def _broken_suites(elements: list[Element]) -> list[Element]:
    """Those with an error of their own, and those that count a failure which nothing inside them shows."""
    broken = []
    explained = set[Element]()
    for element in reversed(elements):  # children before their parents
        is_explained = any(child in explained for child in element)
        if _tag(element) in _SUITES:
            counts_one = any(element.get(key, "").strip().lstrip("0").isdigit() for key in ("errors", "failures"))
            if any(_tag(child) in _FAILED for child in element) or (counts_one and not is_explained):
                broken.append(element)
                explained.add(element)
        # Maven can count a test that passed when it was run again.
        if is_explained or (_tag(element) == "testcase" and _words(element) & {*_FAILED, "flakyFailure", "flakyError"}):
            explained.add(element)
    return broken[::-1]


def _words(case: Element) -> set[str]:
    """Runners give a test's outcome as a child or as an attribute."""
    return {*map(_tag, case), case.get("status", "").lower(), case.get("result", "").lower()}


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _is_no_report(name: str) -> bool:
    return name != "." and not name.endswith(".xml")
