"""Detects a repository's test suites, with the folder, the image and the set-up that each one needs."""

import re
from collections import Counter
from dataclasses import replace

from mergejudge.backstop.detection import cargo, dotnet, go, gradle, maven, node, php, python, ruby
from mergejudge.backstop.detection.detected import Detected
from mergejudge.backstop.detection.layout import Layout
from mergejudge.backstop.detection.python_setup import package_name
from mergejudge.backstop.detection.versions import DEFAULT_PYTHON_MINOR
from mergejudge.core.config import Backstop
from mergejudge.core.text import fingerprint
from mergejudge.skills.index import SkillIndex

__all__ = ["default_image", "detect_backstops", "detect_suites", "package_name"]

_ECOSYSTEMS = (python, node, go, cargo, maven, gradle, dotnet, ruby, php)


def detect_suites(layout: Layout) -> list[Detected]:
    """The root's suites come first."""
    suites = [suite for ecosystem in _ECOSYSTEMS for suite in ecosystem.detect(layout)]
    suites.sort(key=lambda suite: (not suite.is_primary, suite.folder))
    uses = Counter(suite.name for suite in suites)
    return [suite if uses[suite.name] == 1 or suite.is_primary else _with_its_own_name(suite) for suite in suites]


def detect_backstops(index: SkillIndex) -> list[Backstop]:
    return [suite.backstop for suite in detect_suites(Layout(index))]


def default_image(backstop: Backstop, detected: list[Detected]) -> str:
    """Returns the image for a configured backstop that names none."""
    beside = [suite for suite in detected if suite.backstop.dir == backstop.dir]
    primary = [suite for suite in detected if suite.is_primary]
    started = [suite for suite in beside if re.search(rf"\b{suite.program}w?\b", backstop.run)]
    fitting = [*primary, *started] if backstop.dir == "." else [*started, *beside, *primary]
    return fitting[0].image if fitting else f"python:3.{DEFAULT_PYTHON_MINOR}"


def _with_its_own_name(suite: Detected) -> Detected:
    """The folders a/b and a-b give the same name."""
    return replace(suite, suffix=fingerprint([suite.folder, suite.members])[:6])
