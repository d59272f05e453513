"""Chooses the versions of languages that a repository's files ask for."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from mergejudge.backstop.detection.layout import Layout, upwards
from mergejudge.core.nested import at

if TYPE_CHECKING:
    from packaging.specifiers import SpecifierSet

DEFAULT_PYTHON_MINOR = 13
DEFAULT_NODE = 24
_MAX_RANGE_CHARS = 500
_CLAUSE = re.compile(r"([<>=~^!]*)\s*(?<![\w.])(\d{1,3}(?:\.\d{1,3}){0,2})(\.\*)?", re.ASCII)


def python_minor(layout: Layout, folder: str, *others: str) -> int:
    """Returns the pinned version, else the newest allowed one up to the default, else the oldest allowed one.

    The version must suit the projects in the `others` folders too.
    """
    ranges = [wanted for each in (folder, *others) if (wanted := _python_range(layout, each))]
    minor = pinned(layout, folder, [".python-version"], "python", r"3\.(\d{1,3})")
    # A pin further up may be meant for another project.
    if minor and (layout.has(folder, ".python-version") or not folder or first_allowed([f"3.{minor}"], ranges)):
        return int(minor)
    minors = [*range(DEFAULT_PYTHON_MINOR, -1, -1), *range(DEFAULT_PYTHON_MINOR + 1, 100)]
    allowed = first_allowed([f"3.{minor}" for minor in minors], ranges)
    return int(allowed.removeprefix("3.")) if allowed else DEFAULT_PYTHON_MINOR


def _python_range(layout: Layout, folder: str) -> str:
    pyproject = layout.data(folder, "pyproject.toml")
    wanted = at(pyproject, "project", "requires-python") or at(pyproject, "tool", "poetry", "dependencies", "python")
    return str(wanted or "")


def first_allowed(versions: Sequence[str], ranges: Sequence[str]) -> str | None:
    """The first MAJOR.MINOR that has a release in every range."""
    choices = [[_specifiers(each) for each in re.split(r"\|+", wanted[:_MAX_RANGE_CHARS])] for wanted in set(ranges)]
    allowed = (version for version in versions if all(any(_allows(each, version) for each in one) for one in choices))
    return next(allowed, None)


def _specifiers(wanted: str) -> "SpecifierSet":
    """Also reads Poetry's ^3.9, ~3.9 and 3.9, and skips what is no valid clause."""
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    specifiers = SpecifierSet()
    for operator, version, wildcard in _CLAUSE.findall(wanted):
        parts = version.split(".")
        if operator == "^":
            clause = f">={version},=={parts[0]}.*"
        elif operator in ("~", "", "="):
            clause = f">={version},=={'.'.join(parts[:2])}.*"
        elif operator in ("==", "!="):
            clause = operator + version + wildcard
        else:
            clause = operator + version  # older projects write >=3.6.*
        with suppress(InvalidSpecifier):
            specifiers &= clause
    return specifiers


def _allows(specifiers: "SpecifierSet", version: str) -> bool:
    return any(specifiers.filter(f"{version}.{patch}" for patch in range(50)))


def node_version(layout: Layout, folder: str) -> str:
    """Returns the pinned version, else the newest major version that `engines` names or leaves open.

    npm's ranges are not Python's (there, <=20 includes 20.5, and >20 does not), so `packaging` cannot read them.
    """
    written = r"(?:v|lts/)?(\d+(?:\.\d+){0,2}|(?<=lts/)[a-z]+)"
    if version := pinned(layout, folder, [".nvmrc", ".node-version"], "nodejs|node", written):
        return version
    engines = (at(layout.data(each, "package.json"), "engines", "node") for each in upwards(folder))
    wanted = str(next(filter(None, engines), ""))
    majors = [int(major) for major in re.findall(r"(?<![\d.<])(?<!< )(\d{1,3})", wanted)]
    if ">" in wanted and "<" not in wanted:
        majors.append(DEFAULT_NODE)
    return str(max(majors, default=DEFAULT_NODE))


def pinned(layout: Layout, folder: str, files: Sequence[str], tools: str, version: str) -> str | None:
    """Reads the version from the nearest folder that pins one: in the tool's own files, else in asdf's or mise's."""
    for each in upwards(folder):
        own = re.search(rf"^[ \t]*{version}", layout.text(each, *files), re.MULTILINE)
        shared = layout.text(each, ".tool-versions", "mise.toml", ".mise.toml")
        if found := own or re.search(rf"""^(?:{tools})[ \t=]+["']?{version}""", shared, re.MULTILINE):
            return found[1]
    return None
