"""The reporter of each runner that runners.py knows."""

from mergejudge.backstop.reporters.base import Reporter
from mergejudge.backstop.reporters.bun import BunReporter
from mergejudge.backstop.reporters.cargo import CargoReporter
from mergejudge.backstop.reporters.dotnet import DotnetReporter
from mergejudge.backstop.reporters.go import GoReporter
from mergejudge.backstop.reporters.gradle import GradleReporter
from mergejudge.backstop.reporters.maven import MavenReporter
from mergejudge.backstop.reporters.node import NodeReporter
from mergejudge.backstop.reporters.phpunit import PHPUnitReporter
from mergejudge.backstop.reporters.python import PYTEST, UNITTEST
from mergejudge.backstop.reporters.rspec import RSpecReporter

REPORTERS: dict[str, Reporter] = {
    "pytest": PYTEST,
    "unittest": UNITTEST,
    "node": NodeReporter(),
    "go": GoReporter(),
    "cargo": CargoReporter(),
    "bun": BunReporter(),
    "rspec": RSpecReporter(),
    "phpunit": PHPUnitReporter(),
    "maven": MavenReporter(),
    "gradle": GradleReporter(),
    "dotnet": DotnetReporter(),
}
