"""What the backstop needs to know about one test runner."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mergejudge.core.text import printable, shorten
from mergejudge.repo.tree import Tree
from mergejudge.results.test_result import TestResult

# Shell variables that name two folders outside the workspace.
PLUGINS = "MERGEJUDGE_PLUGINS"  # it has each reporter's files
RESULTS = "MERGEJUDGE_RESULTS"  # when a run starts, it has only the file ROOT_FILE
ROOT_FILE = "root"  # it holds the repository's path in the sandbox
_MAX_MESSAGE = 10_000


@dataclass(frozen=True)
class Report:
    """What a runner reported, over all the times that the command started it."""

    tests: Sequence[TestResult] = ()  # in a stable order. An id may repeat
    ran_every_test: bool = False  # it is certain that no failure kept one of its tests from running
    extra_in_summary: int = 0  # results that its printed summary counts beyond `tests`, such as failed subtests
    has_started: bool = True

    @classmethod
    def joined(cls, reports: Sequence["Report"]) -> "Report":
        return cls(
            tests=[test for report in reports for test in report.tests],
            ran_every_test=bool(reports) and all(report.ran_every_test for report in reports),
            extra_in_summary=sum(report.extra_in_summary for report in reports),
            has_started=any(report.has_started for report in reports),
        )


NOT_REACHED = Report(has_started=False)


@dataclass(frozen=True)
class FinishedRun:
    """What one run of the user's command has left."""

    written: Mapping[str, bytes]  # the files in the results folder
    output: str
    tree: Tree

    def files_under(self, folder: str) -> dict[str, bytes]:
        names = sorted(name for name in self.written if name.startswith(f"{folder}/"))
        return {name.removeprefix(f"{folder}/"): self.written[name] for name in names}

    def starts_of(self, runner: str) -> list[dict[str, bytes]]:
        """A hook makes a folder for each start of its runner. These are the files in each, in order."""
        starts = defaultdict[str, dict[str, bytes]](dict)
        for path, content in self.files_under(runner).items():
            start, _, name = path.partition("/")
            starts[start][name] = content
        return list(starts.values())

    def without_root(self, text: str) -> str:
        """Makes the paths in a text relative to the repository's root."""
        if not (root := as_text(self.written.get(ROOT_FILE, b"")).removesuffix("\n")):
            return text
        # In a container the root is a short path, which may also be a part of another one.
        return re.sub(rf"(?<![\w.-]){re.escape(root)}(/|(?![\w.-]))", lambda found: "" if found[1] else ".", text)

    def path_of(self, *parts: str) -> str:
        return posixpath.normpath(self.without_root(posixpath.join(*parts)))

    def message(self, text: str) -> str:
        return shorten(self.without_root(printable(text)).strip(), _MAX_MESSAGE)


class Reporter(ABC):
    can_select = False  # whether it can run some tests alone

    @abstractmethod
    def files(self) -> Mapping[str, bytes]:
        """By their paths in the plugins folder."""

    @abstractmethod
    def prepare(self, only: Sequence[TestResult]) -> str:
        """Shell lines that come before the user's command. With `only`, the runner is to run just those tests.

        They may include another runner's tests, or tests that this commit does not have.
        """

    def gather(self) -> str:
        """Shell lines that run at the repository's root after the command, and copy reports to the results folder."""
        return ""

    @abstractmethod
    def read(self, run: FinishedRun) -> Report:
        """From its own files in the results folder. Raises NoResult if one is damaged or cut off.

        That makes a run with exit code 0 a gap. A runner that wrote nothing has not started.
        """


def as_text(content: bytes) -> str:
    return printable(content.decode(errors="replace"))
