"""The reporters of each runner that runners.py knows."""

from mergejudge.backstop.reporters.base import Reporter
from mergejudge.backstop.reporters.go import GoReporter
from mergejudge.backstop.reporters.node import NodeReporter
from mergejudge.backstop.reporters.python import PYTEST, UNITTEST

REPORTERS: dict[str, list[Reporter]] = {
    "pytest": [PYTEST],
    "unittest": [UNITTEST],
    "node": [NodeReporter()],
    "go": [GoReporter()],
}
