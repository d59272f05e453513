"""Chooses the versions of Python, Node.js, Go and Rust that a repository's files ask for."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from mergejudge.core.nested import at
from mergejudge.repo.tree import Tree

if TYPE_CHECKING:
    from packaging.specifiers import SpecifierSet

DEFAULT_PYTHON_MINOR = 13
DEFAULT_NODE = 24
_MAX_RANGE_CHARS = 500
_CLAUSE = re.compile(r"([<>=~^!]*)\s*(?<![\w.])(\d{1,3}(?:\.\d{1,3}){0,2})(\.\*)?", re.ASCII)


def python_minor(tree: Tree, pyproject: dict[str, Any]) -> int:
    """Returns the pinned version, else the newest allowed one up to the default, else the oldest allowed one."""
    if pinned := _pinned(tree, ".python-version", "python", r"3\.(\d+)"):
        return int(pinned)
    wanted = at(pyproject, "project", "requires-python") or at(pyproject, "tool", "poetry", "dependencies", "python")
    if not wanted:
        return DEFAULT_PYTHON_MINOR
    ranges = [_specifiers(each) for each in re.split(r"\|+", str(wanted)[:_MAX_RANGE_CHARS])]
    minors = [*range(DEFAULT_PYTHON_MINOR, -1, -1), *range(DEFAULT_PYTHON_MINOR + 1, 100)]
    allowed = (minor for minor in minors if any(_allows(specifiers, minor) for specifiers in ranges))
    return next(allowed, DEFAULT_PYTHON_MINOR)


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


def _allows(specifiers: "SpecifierSet", minor: int) -> bool:
    """Whether the range includes any release of this minor version."""
    return any(specifiers.filter(f"3.{minor}.{patch}" for patch in range(50)))


def node_version(tree: Tree, package: dict[str, Any]) -> str:
    """Returns the pinned version, else the newest major version that `engines` names or leaves open.

    npm's ranges are not Python's (there, <=20 includes 20.5, and >20 does not), so `packaging` cannot read them.
    """
    for file in (".nvmrc", ".node-version"):
        if pinned := _pinned(tree, file, "nodejs", r"(?:v|lts/)?(\d+(?:\.\d+){0,2}|(?<=lts/)[a-z]+)"):
            return pinned
    wanted = str(at(package, "engines", "node"))
    majors = [int(major) for major in re.findall(r"(?<![\d.<])(?<!< )(\d{1,3})", wanted)]
    if ">" in wanted and "<" not in wanted:
        majors.append(DEFAULT_NODE)
    return str(max(majors, default=DEFAULT_NODE))


def go_version(tree: Tree) -> str:
    versions: dict[str, str] = dict(re.findall(r"^(go|toolchain) (?:go)?(1\.\d+)", tree.text("go.mod"), re.MULTILINE))
    return versions.get("toolchain") or versions.get("go", "1")


def rust_version(tree: Tree) -> str:
    pinned = re.search(r"\b1\.\d+(\.\d+)?", tree.text("rust-toolchain.toml") + tree.text("rust-toolchain"))
    return pinned[0] if pinned else "1"


def _pinned(tree: Tree, file: str, tool: str, version: str) -> str | None:
    """Reads the version from the tool's own file, else from asdf's .tool-versions."""
    own = re.search(rf"^\s*{version}", tree.text(file), re.MULTILINE)
    found = own or re.search(rf"^{tool}\s+{version}", tree.text(".tool-versions"), re.MULTILINE)
    return found[1] if found else None
