"""Detects the test suites at a repository's root, with the image and the set-up that each one needs."""

import json
import re
from collections.abc import Callable
from typing import Any

from mergejudge.backstop import versions
from mergejudge.core.config import Backstop
from mergejudge.core.nested import at, items, parse_toml
from mergejudge.repo.tree import Tree
from mergejudge.skills.index import SkillIndex

_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_PYTEST_SECTION = re.compile(r"^\[(tool[.:])?pytest", re.MULTILINE)
_TEST_GROUPS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = re.compile(r"(requirements([-_/](dev|tests?))?|(dev|test)[-_]requirements|tests/requirements)\.txt")
# Set-up writes only to the home folder, so that a local sandbox does not change the machine's own tools.
_DEPENDENCIES = "~/dependencies.txt"
_NEW_VENV = "python3 -m venv ~/venv\n. ~/venv/bin/activate"


def detect_backstops(index: SkillIndex) -> list[Backstop]:
    found = (_pytest(index), _node(index.tree), _go(index.tree), _cargo(index.tree))
    return [backstop for backstop in found if backstop]


def default_image(detected: list[Backstop]) -> str:
    """Returns the image for a configured backstop that names none."""
    return next((found.image for found in detected if found.image), f"python:3.{versions.DEFAULT_PYTHON_MINOR}")


def package_name(tree: Tree) -> str | None:
    """Names the Python package at the root. None if there is no package, and empty if only a build would tell."""
    pyproject = _parsed(parse_toml, tree.text("pyproject.toml"))
    if "setup.py" not in tree and "build-system" not in pyproject:
        return None
    return str(at(pyproject, "project", "name") or at(pyproject, "tool", "poetry", "name") or "")


def _pytest(index: SkillIndex) -> Backstop | None:
    if not _uses_pytest(index):
        return None
    tree = index.tree
    pyproject = _parsed(parse_toml, tree.text("pyproject.toml"))
    minor = versions.python_minor(tree, pyproject)
    extras = [name for name in _TEST_GROUPS if name in _table(pyproject, "project", "optional-dependencies")]
    groups = [name for name in _TEST_GROUPS if name in _table(pyproject, "dependency-groups")]
    venv = "~/venv"
    if "uv.lock" in tree:
        install = _install_with_uv(extras, groups)
        venv = ".venv"
    elif "poetry.lock" in tree:
        install = _install_with_poetry(extras)
    else:
        install = _install_with_pip(tree, pyproject, extras, groups, minor)
    return Backstop(
        name="pytest",
        image=f"python:3.{minor}",
        setup="\n".join([_NEW_VENV, *install]),
        run=f". {venv}/bin/activate && python -m pytest",
    )


def _uses_pytest(index: SkillIndex) -> bool:
    tree = index.tree
    if "pytest.ini" in tree:
        return True
    if any(_PYTEST_SECTION.search(tree.text(name)) for name in ("pyproject.toml", "setup.cfg", "tox.ini")):
        return True
    tests = [path for path in tree.files if _TEST_FILE.search(path) and not index.in_evals(path)]
    if any(name in tree for name in ("setup.py", "pyproject.toml", "requirements.txt")):
        return bool(tests)
    return any("/" not in path or path.startswith(("tests/", "test/")) for path in tests)


def _install_with_uv(extras: list[str], groups: list[str]) -> list[str]:
    sync = ["uv sync --locked", *(f"--extra {name}" for name in extras), *(f"--group {name}" for name in groups)]
    return ["pip install uv", " ".join(sync), "uv pip install --python .venv pytest"]


def _install_with_poetry(extras: list[str]) -> list[str]:
    install = ["~/poetry/bin/poetry install --no-interaction", *(f"--extras {name}" for name in extras)]
    return ["python3 -m venv ~/poetry", "~/poetry/bin/pip install poetry", " ".join(install), "pip install pytest"]


def _install_with_pip(
    tree: Tree, pyproject: dict[str, Any], extras: list[str], groups: list[str], python_minor: int
) -> list[str]:
    commands = ["pip install --upgrade pip"] if groups else []  # only a recent pip knows --group
    targets = [f"-r {path}" for path in tree.files if _REQUIREMENTS.fullmatch(path)]
    is_package = package_name(tree) is not None
    if is_package and "version" not in items(at(pyproject, "project", "dynamic")):
        wanted = extras if "project" in pyproject else _TEST_GROUPS  # pip ignores the extras that setup.py lacks
        targets.append(f"-e '.[{','.join(wanted)}]'" if wanted else "-e .")
    else:
        # The dependencies are installed by themselves. An application has nothing to build. A package that takes its
        # version from a git tag has none here, so it would conflict with a test tool that depends on a later version.
        if is_package:
            targets.append("-e .")
        if "project" in pyproject:
            commands += _list_dependencies(extras, python_minor)
            targets.append(f"-r {_DEPENDENCIES}")
    targets += [f"--group {name}" for name in groups]
    return commands + [f"pip install {target}" for target in (*targets, "pytest")]


def _list_dependencies(extras: list[str], python_minor: int) -> list[str]:
    """The set-up reads the dependencies itself, because `init` saves these commands and the list may change later."""
    module = "tomllib" if python_minor >= 11 else "tomli"
    script = (
        f"import {module}; p = {module}.load(open('pyproject.toml', 'rb'))['project']; "
        "e = p.get('optional-dependencies', {}); "
        f"[print(d) for d in sum((e.get(name, []) for name in {extras}), p.get('dependencies', []))]"
    )
    command = f'python3 -c "{script}" >{_DEPENDENCIES}'
    return ["pip install tomli", command] if module == "tomli" else [command]


def _node(tree: Tree) -> Backstop | None:
    package = _parsed(json.loads, tree.text("package.json"))
    script = str(_table(package, "scripts").get("test", ""))
    is_broken = "package.json" in tree and not package  # the set-up will then say what is wrong
    if not is_broken and (not script or "no test specified" in script):
        return None
    image = f"node:{versions.node_version(tree, package)}"
    if "pnpm-lock.yaml" in tree:
        install = f"npm install --global --prefix ~/tools pnpm@{_pnpm_version(tree, package)}"
        path = "export PATH=~/tools/bin:$PATH"
        setup = f"{install}\n{path}\npnpm install --frozen-lockfile"
        return Backstop(name="pnpm", image=image, setup=setup, run=f"{path} && pnpm test")
    is_locked = "package-lock.json" in tree or "npm-shrinkwrap.json" in tree
    return Backstop(name="npm", image=image, setup="npm ci" if is_locked else "npm install", run="npm test")


def _pnpm_version(tree: Tree, package: dict[str, Any]) -> str:
    if manager := re.match(r"(?:pnpm|yarn)@(\d+\.\d+\.\d+)", str(package.get("packageManager", ""))):
        return manager[1]
    if old_lock := re.search(r"^lockfileVersion: '?([56])", tree.text("pnpm-lock.yaml"), re.MULTILINE):
        return {"5": "7", "6": "8"}[old_lock[1]]
    return "10"


def _go(tree: Tree) -> Backstop | None:
    if "go.mod" not in tree:
        return None
    image = f"golang:{versions.go_version(tree)}"
    return Backstop(name="go", image=image, setup="go mod download", run="go test -v ./...")


def _cargo(tree: Tree) -> Backstop | None:
    if "Cargo.toml" not in tree:
        return None
    locked = " --locked" if "Cargo.lock" in tree else ""
    return Backstop(
        name="cargo",
        image=f"rust:{versions.rust_version(tree)}",
        setup=f"cargo fetch{locked}",
        run=f"cargo test --workspace --no-fail-fast{locked}",
    )


def _parsed(parse: Callable[[str], Any], text: str) -> dict[str, Any]:
    """A file that does not parse counts as empty. Its own tool will report the error."""
    try:
        return _table(parse(text))
    except (ValueError, RecursionError):
        return {}


def _table(value: Any, *keys: str) -> dict[str, Any]:
    found = at(value, *keys)
    return found if isinstance(found, dict) else {}
