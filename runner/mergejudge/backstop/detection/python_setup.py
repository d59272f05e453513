"""The commands that install a Python project's dependencies."""

import shlex

from mergejudge.backstop.detection import versions
from mergejudge.backstop.detection.layout import Globs, Layout, relative, strings, table, upwards
from mergejudge.cases.weakening import parse
from mergejudge.core.nested import at, items
from mergejudge.repo.tree import Tree, join

_TEST_GROUPS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = sorted(
    [
        *(f"requirements{sign}{name}.txt" for sign in "-_/" for name in ("dev", "test", "tests")),
        *(f"{name}{sign}requirements.txt" for sign in "-_" for name in ("dev", "test")),
        "requirements.txt",
        "tests/requirements.txt",
    ]
)
# Set-up writes only to the home folder, so that a local sandbox does not change the machine's own tools.
_DEPENDENCIES = "~/dependencies.txt"
_NEW_VENV = "python3 -m venv ~/venv\n. ~/venv/bin/activate"


def package_name(tree: Tree, folder: str = "") -> str | None:
    """Names the Python package in a folder. None if there is no package, and empty if only a build would tell."""
    pyproject = table(parse("pyproject.toml", tree.text(join(folder, "pyproject.toml"))))
    if join(folder, "setup.py") not in tree and "build-system" not in pyproject:
        return None
    return str(at(pyproject, "project", "name") or at(pyproject, "tool", "poetry", "name") or "")


def environment(layout: Layout, folder: str) -> tuple[str, str, str]:
    """The image, the set-up, and the virtual environment that it makes."""
    workspace = _uv_workspace_of(layout, folder)
    top = folder if workspace is None else workspace
    pyprojects = [layout.data(each, "pyproject.toml") for each in (folder, top)]
    minor = versions.python_minor(layout, folder, top)
    extras = _for_tests(pyprojects, "project", "optional-dependencies")
    groups = _for_tests(pyprojects, "dependency-groups")
    venv = "~/venv"
    if workspace is not None or layout.has(folder, "uv.lock") or at(pyprojects[0], "tool", "uv", "sources"):
        venv = shlex.quote(relative(join(top, ".venv"), folder))
        options = [*["--locked"] * layout.has(top, "uv.lock"), *["--all-packages"] * (workspace is not None)]
        install = _install_with_uv(options, extras, groups, venv)
    elif layout.has(folder, "poetry.lock"):
        install = _install_with_poetry(extras)
    else:
        install = _install_with_pip(layout, folder, extras, groups, minor)
    return f"python:3.{minor}", "\n".join([_NEW_VENV, *install]), venv


def _for_tests(pyprojects: list[dict[str, object]], *keys: str) -> list[str]:
    return [name for name in _TEST_GROUPS if any(name in table(each, *keys) for each in pyprojects)]


def _uv_workspace_of(layout: Layout, folder: str) -> str | None:
    for top in upwards(folder):
        workspace = at(layout.data(top, "pyproject.toml"), "tool", "uv", "workspace")
        if workspace is not None:
            globs = [*strings(workspace, "members"), *(f"!{each}" for each in strings(workspace, "exclude"))]
            return top if top == folder or relative(folder, top) in Globs(globs) else None
    return None


def _install_with_uv(options: list[str], extras: list[str], groups: list[str], venv: str) -> list[str]:
    sync = ["uv sync", *options, *(f"--extra {name}" for name in extras), *(f"--group {name}" for name in groups)]
    return ["pip install uv", " ".join(sync), f"uv pip install --python {venv} pytest"]


def _install_with_poetry(extras: list[str]) -> list[str]:
    install = ["~/poetry/bin/poetry install --no-interaction", *(f"--extras {name}" for name in extras)]
    return ["python3 -m venv ~/poetry", "~/poetry/bin/pip install poetry", " ".join(install), "pip install pytest"]


def _install_with_pip(
    layout: Layout, folder: str, extras: list[str], groups: list[str], python_minor: int
) -> list[str]:
    pyproject = layout.data(folder, "pyproject.toml")
    commands = ["pip install --upgrade pip"] if groups else []  # only a recent pip knows --group
    targets = [f"-r {path}" for path in _REQUIREMENTS if join(folder, path) in layout.tree]
    is_package = package_name(layout.tree, folder) is not None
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
