"""The tests that a repository has at its root, with the image and set-up that its files call for."""

import json
import re
from collections.abc import Callable
from typing import Any

from mergejudge.core.config import Backstop
from mergejudge.core.nested import at, items, parse_toml
from mergejudge.repo.tree import Tree
from mergejudge.skills.index import SkillIndex

DEFAULT_PYTHON, DEFAULT_NODE = 13, 24
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_TEST_GROUPS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = re.compile(r"(requirements([-_/](dev|tests?))?|(dev|test)[-_]requirements|tests/requirements)\.txt")
# Tools go under the home folder, so that a local sandbox leaves the machine's own alone.
_DEPENDENCIES = "~/dependencies.txt"
_NEW_VENV = "python3 -m venv ~/venv\n. ~/venv/bin/activate"


def detect_backstops(index: SkillIndex) -> list[Backstop]:
    found = (_pytest(index), _node(index.tree), _go(index.tree), _cargo(index.tree))
    return [backstop for backstop in found if backstop]


def default_image(detected: list[Backstop]) -> str:
    """For a configured backstop that names none."""
    return next((found.image for found in detected if found.image), f"python:3.{DEFAULT_PYTHON}")


def package_name(tree: Tree) -> str | None:
    """Of the Python package at the root: None if there is none, and empty if only its build can tell."""
    project = _parsed(parse_toml, tree.text("pyproject.toml"))
    if "setup.py" not in tree and "build-system" not in project:
        return None
    return str(at(project, "project", "name") or at(project, "tool", "poetry", "name") or "")


def _pytest(index: SkillIndex) -> Backstop | None:
    tree = index.tree
    tests = [path for path in tree.files if _TEST_FILE.search(path) and not index.in_evals(path)]
    packaged = "setup.py" in tree or "pyproject.toml" in tree
    configured = "pytest.ini" in tree or any(
        re.search(r"^\[(tool[.:])?pytest", tree.text(name), re.MULTILINE)
        for name in ("pyproject.toml", "setup.cfg", "tox.ini")
    )
    at_root = any("/" not in path or path.startswith(("tests/", "test/")) for path in tests)
    if not (configured or at_root or (tests and (packaged or "requirements.txt" in tree))):
        return None

    project = _parsed(parse_toml, tree.text("pyproject.toml"))
    metadata = [name for name in _TEST_GROUPS if name in _table(project, "project", "optional-dependencies")]
    groups = [name for name in _TEST_GROUPS if name in _table(project, "dependency-groups")]
    if "uv.lock" in tree:
        chosen = "".join([*(f" --extra {name}" for name in metadata), *(f" --group {name}" for name in groups)])
        install = ["pip install uv", f"uv sync --locked{chosen}", "uv pip install --python .venv pytest"]
    elif "poetry.lock" in tree:
        chosen = "".join(f" --extras {name}" for name in metadata)
        install = ["python3 -m venv ~/poetry", "~/poetry/bin/pip install poetry"]
        install += [f"~/poetry/bin/poetry install --no-interaction{chosen}", "pip install pytest"]
    else:
        wanted = [f"-r {path}" for path in tree.files if _REQUIREMENTS.fullmatch(path)]
        install = ["pip install --upgrade pip"] if groups else []
        is_application = package_name(tree) is None  # its dependencies are wanted, and there is nothing to build
        if is_application or "version" in items(at(project, "project", "dynamic")):
            # With no tag, a package's version is too low for a test tool that depends on it, so they go in two calls.
            wanted += [] if is_application else ["-e ."]
            if "project" in project:
                install += _list_dependencies(metadata, _python_minor(tree, project))
                wanted.append(f"-r {_DEPENDENCIES}")
        else:
            asked = metadata if "project" in project else _TEST_GROUPS  # pip passes over those that setup.py lacks
            wanted.append(f"-e '.[{','.join(asked)}]'" if asked else "-e .")
        wanted += [f"--group {name}" for name in groups]
        install += [f"pip install {each}" for each in (*wanted, "pytest")]

    return Backstop(
        name="pytest",
        image=f"python:3.{_python_minor(tree, project)}",
        setup="\n".join([_NEW_VENV, *install]),
        run=f". {'.venv' if 'uv.lock' in tree else '~/venv'}/bin/activate && python -m pytest",
    )


def _list_dependencies(metadata: list[str], python_minor: int) -> list[str]:
    """They are read at each set-up, since init writes it down once, and a later change may add one."""
    module = "tomllib" if python_minor >= 11 else "tomli"
    script = (
        f"import {module}; p = {module}.load(open('pyproject.toml', 'rb'))['project']; "
        "e = p.get('optional-dependencies', {}); "
        f"[print(d) for d in sum((e.get(name, []) for name in {metadata}), p.get('dependencies', []))]"
    )
    return [*["pip install tomli"] * (module == "tomli"), f'python3 -c "{script}" >{_DEPENDENCIES}']


def _python_minor(tree: Tree, project: dict[str, Any]) -> int:
    if pinned := _pinned(tree, ".python-version", "python", r"3\.(\d+)"):
        return int(pinned)
    wanted = _table(project, "project").get("requires-python") or _table(project, "tool", "poetry", "dependencies").get(
        "python", ""
    )
    minor = DEFAULT_PYTHON
    for operator, number, patch in re.findall(r"([<>=~^!]*)\s*3\.(\d{1,3})(\.[\d*]+)?", str(wanted)):
        if operator in ("==", "", "~") or (operator == "~=" and patch):
            return int(number)
        if operator in (">=", ">", "^", "~="):
            minor = max(minor, int(number))
        elif operator in ("<", "<="):
            minor = min(minor, int(number) - (operator == "<" and patch in ("", ".0")))
    return minor


def _node(tree: Tree) -> Backstop | None:
    package = _parsed(json.loads, tree.text("package.json"))
    script = str(_table(package, "scripts").get("test", ""))
    broken = "package.json" in tree and not package  # its set-up will say what is wrong
    if not broken and (not script or "no test specified" in script):
        return None
    manager = re.match(r"(pnpm|yarn)@(\d+\.\d+\.\d+)", str(package.get("packageManager", "")))
    tools = "npm install --global --prefix ~/tools"
    if "pnpm-lock.yaml" in tree:
        old_lock = re.search(r"^lockfileVersion: '?([56])", tree.text("pnpm-lock.yaml"), re.MULTILINE)
        version = manager[2] if manager else int(old_lock[1]) + 2 if old_lock else 10
        path = "export PATH=~/tools/bin:$PATH"
        setup, run = f"{tools} pnpm@{version}\n{path}\npnpm install --frozen-lockfile", f"{path} && pnpm test"
    else:
        locked = "package-lock.json" in tree or "npm-shrinkwrap.json" in tree
        setup, run = "npm ci" if locked else "npm install", "npm test"
    name = "pnpm" if "pnpm-lock.yaml" in tree else "npm"
    return Backstop(name=name, image=f"node:{_node_version(tree, package)}", setup=setup, run=run)


def _node_version(tree: Tree, package: dict[str, Any]) -> str:
    for file in (".nvmrc", ".node-version"):
        if pinned := _pinned(tree, file, "nodejs", r"(?:v|lts/)?(\d+(?:\.\d+){0,2}|(?<=lts/)[a-z]+)"):
            return pinned
    wanted = str(_table(package, "engines").get("node", ""))
    majors = [int(major) for major in re.findall(r"(?<![\d.<])(?<!< )(\d{1,3})", wanted)]
    if not majors:
        return str(DEFAULT_NODE)
    open_ended = ">" in wanted and "<" not in wanted
    return str(max(*majors, DEFAULT_NODE) if open_ended else max(majors))


def _go(tree: Tree) -> Backstop | None:
    if "go.mod" not in tree:
        return None
    versions = dict(re.findall(r"^(go|toolchain) (?:go)?(1\.\d+)", tree.text("go.mod"), re.MULTILINE))
    image = f"golang:{versions.get('toolchain') or versions.get('go', '1')}"
    return Backstop(name="go", image=image, setup="go mod download", run="go test -v ./...")


def _cargo(tree: Tree) -> Backstop | None:
    if "Cargo.toml" not in tree:
        return None
    pinned = re.search(r"\b1\.\d+(\.\d+)?", tree.text("rust-toolchain.toml") + tree.text("rust-toolchain"))
    locked = " --locked" if "Cargo.lock" in tree else ""
    image, run = f"rust:{pinned[0] if pinned else 1}", f"cargo test --workspace --no-fail-fast{locked}"
    return Backstop(name="cargo", image=image, setup=f"cargo fetch{locked}", run=run)


def _pinned(tree: Tree, file: str, tool: str, version: str) -> str | None:
    """From the tool's own version file, else from asdf's."""
    own = re.search(rf"^\s*{version}", tree.text(file), re.MULTILINE)
    found = own or re.search(rf"^{tool}\s+{version}", tree.text(".tool-versions"), re.MULTILINE)
    return found[1] if found else None


def _parsed(parse: Callable[[str], Any], text: str) -> dict[str, Any]:
    """A file that does not parse is for its own tool to complain about."""
    try:
        return _table(parse(text))
    except (ValueError, RecursionError):
        return {}


def _table(value: Any, *keys: str) -> dict[str, Any]:
    return found if isinstance(found := at(value, *keys), dict) else {}
