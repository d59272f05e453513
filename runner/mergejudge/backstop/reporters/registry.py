"""The reporters of each runner that runners.py knows."""

from mergejudge.backstop.reporters.base import Reporter

REPORTERS: dict[str, list[Reporter]] = {}
