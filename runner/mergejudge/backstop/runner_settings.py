"""How the tests are run: the suites, their scripts, and the runners' settings."""

import ast
import posixpath
import re
from collections.abc import Iterator

import yaml

from mergejudge.backstop.commands import Commands, make_rules
from mergejudge.backstop.discovery import backstops_of
from mergejudge.cases.snapshot import Snapshot
from mergejudge.cases.weakening import as_lines, file_change, parse, weakening
from mergejudge.core.nested import at
from mergejudge.repo.declared.files import declared_in
from mergejudge.repo.declared.javascript import values_of
from mergejudge.repo.declared.python import marks_in
from mergejudge.results.manifest import Gap

# Files that are all about running tests. A module by the runner's name would be run in its place.
_RUNNER_FILE = re.compile(
    r"(^|/)(\.mocharc\.\w+|nextest\.toml|\.cargo/config(\.toml)?"
    r"|(jest|vitest|ava|playwright|karma)\.(config|conf|workspace|setup)\.\w+|go\.work)$"
    r"|^(pytest|unittest|sitecustomize)(/__(main|init)__)?\.py$"
)
# In files that hold other things too, the keys that matter. A pytest.ini outranks the others even when empty.
_KEYS = {
    "pyproject.toml": ("tool/pytest", "tool/coverage/report/fail_under", "project/entry-points/pytest11"),
    "setup.cfg": ("tool:pytest",),
    "tox.ini": ("pytest",),
    **dict.fromkeys(("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"), ("pytest",)),
    "package.json": ("jest", "mocha", "ava"),
    "Cargo.toml": (
        "lib/test",
        "lib/doctest",
        "lib/harness",
        "package/autotests",
        "workspace/exclude",
        "workspace/default-members",
    ),
}
# These matter only where tox or nox starts the tests.
_TOX_FILE = re.compile(r"(^|/)(tox\.(ini|toml)|noxfile\.py)$")
_TOX_KEYS = {"pyproject.toml": ("tool/tox",), "setup.cfg": ("tox:tox", "testenv")}
_MEMBERS = {"package.json": "workspaces", "Cargo.toml": "workspace/members", "pnpm-workspace.yaml": "packages"}
_LINES = {".npmrc": r"script-shell|ignore-scripts|node-options", "go.mod": r"^ignore\b"}
_PARTLY = re.compile("|".join([*map(re.escape, [*_KEYS, *_MEMBERS, *_LINES]), r"conftest\.py", r"vite\.config\.\w+"]))
_HOOK = re.compile(r"\b(pytest_(?!asyncio\b)\w+|collect_ignore\w*)")


def runner_changes(base: Snapshot, head: Snapshot) -> Iterator[Gap]:
    """A job of the team's own may run the tests in any way."""
    kept = {each.name for each in backstops_of(head)}
    for backstop in [] if base.config.backstop or head.config.backstop else backstops_of(base):
        if backstop.name not in kept:
            yield weakening("", f"the {backstop.name} suite is no longer found", backstop.run, "")

    commands = [Commands(base), Commands(head)]
    run_files = {path for each in commands for path in each.files if not declared_in(base.tree, path)}
    uses_tox = head.scope.team_job is not None or any(
        re.search(r"\b[tn]ox\b", line) for each in commands for line in each.lines
    )
    for path in sorted({*base.tree.files, *head.tree.files}):
        is_partly = _PARTLY.fullmatch(posixpath.basename(path)) or any(path in each.make_words for each in commands)
        if uses_tox and _TOX_FILE.search(path) and _can_matter(path, base, head):
            yield from file_change(base.tree, head.tree, path, f"the test runner's file {path}")
        elif is_partly and _can_matter(path, base, head):
            before, after = (_settings(path, side, base, commands, uses_tox) for side in (base, head))
            gone = "\n".join(sorted(_members(path, base) - _members(path, head)))
            if before != after or gone:
                yield weakening(path, f"the tests' settings in {path} changed", before + gone, after, line=1)
        elif path in run_files or (_RUNNER_FILE.search(path) and _can_matter(path, base, head)):
            yield from file_change(base.tree, head.tree, path, f"the test runner's file {path}")


def _can_matter(path: str, base: Snapshot, head: Snapshot) -> bool:
    """Not in a skill's eval inputs, nor in a new folder. A conftest.py reaches beyond its folder."""
    if (base if path in base.tree else head).skills.in_evals(path):
        return False
    folder = re.sub(r"(^|/)(\.cargo|\.config|pytest|unittest)$", "", posixpath.dirname(path))
    return not folder or path.endswith("conftest.py") or (base.tree.root / folder).is_dir()


def _settings(path: str, side: Snapshot, base: Snapshot, commands: list[Commands], uses_tox: bool) -> str:
    name, text = posixpath.basename(path), side.tree.text(path)
    if name == "conftest.py":
        return _hooks(text, base.tree.text(path))
    if name in _LINES:
        return "\n".join(line for line in text.split("\n") if re.search(_LINES[name], line))
    if name.startswith("vite."):
        return "\n".join(values_of("test", path, text))
    if name.lower().endswith("makefile"):
        return make_rules(text, {word for each in commands for word in each.make_words.get(path, ())})
    if (data := parse(path, text)) is None:
        return text
    keys = [*_KEYS.get(name, ()), *(_TOX_KEYS.get(name, ()) if uses_tox else ())]
    found = {key.replace("/", "."): at(data, *key.split("/")) for key in keys}
    found["present"] = (path in side.tree and "pytest." in name) or None
    if isinstance(targets := at(data, "test"), list) and name == "Cargo.toml":
        found["test"] = [
            each for each in targets if not isinstance(each, dict) or each.keys() - {"name", "path"}
        ] or None
    wanted = {"test", "pretest", "posttest"}.union(*(each.scripts for each in commands))
    was, scripts = at(parse(path, base.tree.text(path)), "scripts"), at(data, "scripts")
    if isinstance(was, dict) and wanted & was.keys() and isinstance(scripts, dict):  # a first test script is free
        found["scripts"] = {key: scripts[key] for key in wanted & scripts.keys()}
    try:
        return re.sub(r"(?m)^\S*\.markers = .*\n", "", as_lines(found))
    except RecursionError:
        return text


def _members(path: str, side: Snapshot) -> set[str]:
    """Those of a workspace. A new one only adds tests."""
    name, text = posixpath.basename(path), side.tree.text(path)
    try:
        data = yaml.load(text, yaml.BaseLoader) if name.endswith(".yaml") else parse(path, text)
    except (yaml.YAMLError, RecursionError):
        return set()
    members = at(data, *_MEMBERS[name].split("/")) if name in _MEMBERS else None
    listed = at(members, "packages") or members
    return {f"member: {each}" for each in listed if isinstance(each, str)} if isinstance(listed, list) else set()


def _hooks(text: str, base_text: str) -> str:
    """The statements that steer pytest, and those that they use. A fixture counts if it can skip tests of the base."""
    try:
        statements = ast.parse(text).body
        written = [ast.unparse(each) for each in statements]
        names = [
            getattr(each, "name", None) or source.partition(" ")[0]
            for each, source in zip(statements, written, strict=True)
        ]
        steering = {n for n, source in enumerate(written) if _HOOK.search(source)}
        skips = [
            f"{name}: {mark}"
            for name, each, source in zip(names, statements, written, strict=True)
            if "autouse=True" in source
            or not isinstance(each, ast.FunctionDef | ast.Assign)
            or f"def {name}(" in base_text
            for mark in sorted(marks_in(each))
        ]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return text if _HOOK.search(text) else ""
    used = {word for n in steering for word in re.findall(r"\w+", written[n])} - {"import", "from", "if"}
    return "\n".join([*(source for n, source in enumerate(written) if n in steering or names[n] in used), *skips])
