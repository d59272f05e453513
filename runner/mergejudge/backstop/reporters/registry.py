"""The reporters of each runner that runners.py knows."""

from mergejudge.backstop.reporters.base import Reporter
from mergejudge.backstop.reporters.go import GoReporter
from mergejudge.backstop.reporters.node import NodeReporter

REPORTERS: dict[str, list[Reporter]] = {"node": [NodeReporter()], "go": [GoReporter()]}
