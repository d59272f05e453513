"""What Maven's and Gradle's suites share: which files are tests, the JDK, and the wrapper scripts."""

import os
import re
from collections.abc import Iterable

from mergejudge.backstop.detection import versions
from mergejudge.backstop.detection.layout import Layout, by_project, may_be_a_suite, relative
from mergejudge.repo.tree import join

LONG_TERM_JDKS = (8, 11, 17, 21, 25)
_DEFAULT_JDK = 21
# Android's project template brings the two examples.
_TEST_FILE = r"(^|/)(test|\w+Test)/(?!.*/Example(Unit|Instrumented)Test\.).*\.(java|kt|groovy|scala)$"
_IN_A_WORKFLOW = re.compile(r"\b(?:java|jdk)(?:[-_]version)?:[ \t]*([][ \t\d,.'\"]+)")


def with_tests(layout: Layout, projects: set[str]) -> set[str]:
    """A project among another one's sources is an input of its tests."""
    tested = by_project(layout.matching(_TEST_FILE), projects)
    return {each for each in tested if may_be_a_suite(each) and not re.search(r"(^|/)src/(it|main)/", each)}


def jdk(layout: Layout, folder: str, needed: Iterable[str], newest: int = LONG_TERM_JDKS[-1]) -> int:
    """The pinned JDK, else the oldest that is new enough for the build and that the workflows use.

    Only those with long-term support have lasting images.
    """
    written = r"(?:java=)?(?:[a-z]+\d*-)?(?:1\.)?(\d{1,2})"
    if pinned := versions.pinned(layout, folder, [".java-version", ".sdkmanrc"], "java", written):
        wanted = int(pinned)
    else:
        oldest = max(map(int, needed), default=0)
        workflows = "\n".join(map(layout.tree.text, layout.workflows))
        used = map(int, re.findall(r"(?<![\d.])(?:1\.)?(\d{1,2})\b", " ".join(_IN_A_WORKFLOW.findall(workflows))))
        wanted = min((each for each in used if oldest <= each <= newest), default=oldest or min(_DEFAULT_JDK, newest))
    return next((each for each in LONG_TERM_JDKS if each >= wanted), wanted)


def wrapper(layout: Layout, folder: str, name: str, settings: str) -> str | None:
    """The command that starts the nearest wrapper script, if git has the file that it needs."""
    found = layout.find_upwards(folder, name)
    if found is None or join(found, settings) not in layout.tree:
        return None
    path = relative(join(found, name), folder)
    path = path if path.startswith(".") else f"./{path}"
    return path if os.access(layout.tree.root / found / name, os.X_OK) else f"bash {path}"
