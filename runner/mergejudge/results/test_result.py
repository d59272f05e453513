"""The result of one test of the repository's own suite, and what is known about one that failed."""

from enum import StrEnum
from typing import Literal

from mergejudge.core.values import Value


class TestResult(Value):
    id: str  # unique in its suite, and the same in every run and on every commit
    name: str  # as its source declares it, without its group or parameters
    file: str | None = None  # from the repository's root, if the runner says
    outcome: Literal["passed", "failed", "skipped"]
    seconds: float = 0
    message: str = ""  # why it failed or was skipped
    was_retried: bool = False  # the runner itself ran it again after a failure


class FailureLabel(StrEnum):
    """What further runs, here and on the base branch, showed about a test that failed. The worst comes first."""

    BROKEN = "broken"
    NEW = "new"  # added or edited by the change
    FAILING = "failing"  # with nothing to compare it with
    UNCLEAR = "unclear"
    DIFFERENT = "different"  # it fails on the base branch too, but with another message
    ALREADY_FAILING = "already-failing"
    FLAKY = "flaky"

    @property
    def is_red(self) -> bool:
        return self in (FailureLabel.BROKEN, FailureLabel.NEW, FailureLabel.FAILING)

    @property
    def is_excused(self) -> bool:
        return self in (FailureLabel.ALREADY_FAILING, FailureLabel.FLAKY)

    @property
    def words(self) -> str:
        return _WORDS[self]


_WORDS = {
    FailureLabel.BROKEN: "broken by this change",
    FailureLabel.NEW: "added or edited by this change",
    FailureLabel.FAILING: "failing",
    FailureLabel.UNCLEAR: "flaky, and perhaps worse with this change",
    FailureLabel.DIFFERENT: "failing in another way than on the base branch",
    FailureLabel.ALREADY_FAILING: "already failing on the base branch",
    FailureLabel.FLAKY: "flaky",
}


class FailedTest(Value):
    id: str
    label: FailureLabel
    message: str = ""
    reruns: int = 0
    rerun_failures: int = 0
    base_runs: int = 0
    base_failures: int = 0

    @property
    def evidence(self) -> str:
        parts = []
        if self.reruns:
            parts.append(f"it failed {self.rerun_failures} of {self.reruns} reruns")
        if self.base_runs:
            parts.append(f"{self.base_failures} of {self.base_runs} runs failed on the base branch")
        return "; ".join(parts)
