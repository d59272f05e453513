"""The result of one test of the repository's own suite."""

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
