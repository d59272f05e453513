"""What the backstop needs to know about one test runner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from mergejudge.results.test_result import TestResult

# Shell variables that name two folders outside the workspace.
PLUGINS = "MERGEJUDGE_PLUGINS"  # it has each reporter's files
RESULTS = "MERGEJUDGE_RESULTS"  # it is empty when a run starts


@dataclass(frozen=True)
class Report:
    """What a runner reported, over all the times that the command started it."""

    tests: Sequence[TestResult] = ()  # in a stable order. An id may repeat
    ran_every_test: bool = False  # it is certain that no failure kept one of its tests from running
    extra_in_summary: int = 0  # results that its printed summary counts beyond `tests`, such as failed subtests


class Reporter(Protocol):
    can_select: bool  # whether it can run some tests alone

    def files(self) -> Mapping[str, bytes]:
        """By their paths in the plugins folder."""

    def prepare(self, only: Sequence[TestResult]) -> str:
        """Shell lines that come before the user's command. With `only`, the runner is to run just those tests.

        They may include another runner's tests, or tests that this commit does not have.
        """

    def read(self, written: Mapping[str, bytes]) -> Report:
        """From its own files in the results folder. Raises NoResult if one is damaged or cut off.

        That makes a run with exit code 0 a gap. A runner that wrote nothing has an empty report.
        """
