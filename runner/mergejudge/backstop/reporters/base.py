"""What the backstop needs to know about one test runner."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from mergejudge.results.test_result import TestResult

# Shell variables that name two folders outside the workspace.
PLUGINS = "MERGEJUDGE_PLUGINS"  # it has each reporter's files
RESULTS = "MERGEJUDGE_RESULTS"  # it is empty when a run starts


class Reporter(Protocol):
    can_select: bool  # whether it can run some tests alone

    def files(self) -> Mapping[str, bytes]:
        """By their paths in the plugins folder."""

    def prepare(self, only: Sequence[TestResult]) -> str:
        """Shell lines that come before the user's command. With `only`, the runner is to run just those tests."""

    def read(self, written: Mapping[str, bytes]) -> list[TestResult]:
        """From its own files in the results folder. Raises NoResult if one is damaged or cut off."""
