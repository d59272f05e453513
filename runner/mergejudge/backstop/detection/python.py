"""Detects pytest's suites: one for each project that has tests, unless a project around it names them."""

import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator

from mergejudge.backstop.detection.detected import Detected
from mergejudge.backstop.detection.layout import (
    TEST_FOLDER,
    Layout,
    by_project,
    is_own_code,
    nearest,
    nearest_above,
    overlaps,
    relative,
    upwards,
)
from mergejudge.backstop.detection.python_setup import environment
from mergejudge.cases.weakening import parse
from mergejudge.core.nested import at, items

_TEST_FILE = r"(^|/)(test_[^/]*|[^/]*_test)\.py$"
_TEST = re.compile(r"^[ \t]*((async )?def test|class Test|scenarios\()", re.MULTILINE)
_PYTEST_SECTION = re.compile(r"^\[(tool[.:])?pytest", re.MULTILINE)
_MANIFESTS = ("setup.py", "pyproject.toml", "requirements.txt")
# Where pytest looks for its settings, in its own order.
_SETTINGS = (
    ("pytest.toml", "pytest"),
    ("pytest.ini", "pytest"),
    ("pyproject.toml", "tool/pytest/ini_options"),
    ("pyproject.toml", "tool/pytest"),
    ("tox.ini", "pytest"),
    ("setup.cfg", "tool:pytest"),
)


def detect(layout: Layout) -> Iterator[Detected]:
    tests = layout.matching(_TEST_FILE)
    projects = {"", *(folder for folder in layout.folders_with(*_MANIFESTS) if _is_a_project(layout, folder))}
    if not _root_uses_pytest(layout, by_project(tests, projects).get("", [])):
        projects = projects - {""} | _around_loose_tests(tests, projects - {""})
    owned = by_project(tests, projects)
    members: dict[str, list[str]] = {"": [""]} if "" in projects else {}  # by suite
    for project in sorted(owned.keys() - {""}):
        if (parent := _collected_by(layout, project, projects)) is not None:
            members.setdefault(parent, [parent]).append(project)
        elif is_own_code(project) and _has_tests(layout, owned[project]):
            members.setdefault(project, [project])
    has_nothing_left = members.get("") == [""] and not _has_tests(layout, owned.get("", []))
    if has_nothing_left and not test_paths(layout, "") and (len(members) > 1 or (owned and "" not in owned)):
        del members[""]

    ignored = defaultdict(list)
    apart = owned.keys() - {member for suite, each in members.items() for member in each if member != suite}
    parents = apart | members.keys()
    for project in sorted(apart):
        if (parent := nearest_above(project, parents)) is not None:
            ignored[parent].append(project)
    for folder, own in members.items():
        yield _suite(layout, folder, own, ignored[folder])


def test_paths(layout: Layout, folder: str) -> list[str]:
    """Where pytest's settings in this folder tell it to look."""
    for name, section in _SETTINGS:
        if paths := at(parse(name, layout.text(folder, name)), *section.split("/"), "testpaths"):
            return paths.split() if isinstance(paths, str) else [str(each) for each in items(paths)]
    return []


def _is_a_project(layout: Layout, folder: str) -> bool:
    """Whether it has dependencies of its own. A module may be called setup.py, and tests may list requirements."""
    if TEST_FOLDER.search(folder) and is_own_code(folder):
        return False
    pyproject = layout.data(folder, "pyproject.toml")
    if "project" in pyproject or "build-system" in pyproject or at(pyproject, "tool", "poetry"):
        return True
    if "/" not in folder and not is_own_code(folder) and not layout.has(folder, "setup.py"):
        return False  # such as docs/, whose tests of examples belong to the root
    is_in_another = layout.find_upwards(posixpath.dirname(folder), *_MANIFESTS) is not None
    is_a_module = is_in_another and layout.has(folder, "__init__.py")
    return not is_a_module and layout.has(folder, "setup.py", "requirements.txt", "uv.lock")


def _root_uses_pytest(layout: Layout, tests: list[str]) -> bool:
    if layout.has("", "pytest.ini", "pytest.toml"):
        return True
    if _PYTEST_SECTION.search(layout.text("", "pyproject.toml", "setup.cfg", "tox.ini")):
        return True
    if layout.has("", *_MANIFESTS):
        return bool(tests)
    return any("/" not in path or path.startswith(("tests/", "test/")) for path in tests)


def _around_loose_tests(tests: list[str], projects: set[str]) -> set[str]:
    """The folders that have a folder of tests but declare no dependencies, as a skill's scripts often do."""
    loose = (posixpath.dirname(path) for path in tests if nearest(posixpath.dirname(path), projects) is None)
    return {folder[: found.start()] for folder in loose if (found := TEST_FOLDER.search(folder))} - {""}


def _collected_by(layout: Layout, project: str, projects: set[str]) -> str | None:
    """The project around this one whose testpaths name it."""
    for parent in upwards(posixpath.dirname(project)):
        paths = test_paths(layout, parent) if parent in projects and is_own_code(parent) else []
        if any(overlaps(relative(project, parent), path) for path in paths if path.strip("./")):
            return parent
    return None


def _has_tests(layout: Layout, files: list[str]) -> bool:
    return any(is_own_code(posixpath.dirname(path)) and _TEST.search(layout.tree.text(path)) for path in files)


def _suite(layout: Layout, folder: str, members: list[str], nested: list[str]) -> Detected:
    image, setup, venv = environment(layout, folder)
    paths = test_paths(layout, folder) or ["."]
    apart = (relative(project, folder) for project in nested)
    ignored = [f"--ignore={project}" for project in apart if any(overlaps(project, path) for path in paths)]
    run = f". {venv}/bin/activate && {shlex.join(['python', '-m', 'pytest', *ignored])}"
    return Detected("pytest", folder, image, setup, run, tuple(members), is_primary=not folder)
