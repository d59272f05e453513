"""Finds changes to how the tests are run: to the suites, their scripts and the test runners' settings."""

import ast
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from mergejudge.backstop.build_settings import reader_for
from mergejudge.backstop.commands import Commands, make_rules
from mergejudge.backstop.detection.layout import resolve, strings
from mergejudge.backstop.harmless_settings import without_harmless
from mergejudge.backstop.renamed import Renames
from mergejudge.cases.snapshot import Snapshot
from mergejudge.cases.weakening import as_lines, file_change, parse, weakening
from mergejudge.core.documents import parse_yaml
from mergejudge.core.errors import UserError
from mergejudge.core.nested import at
from mergejudge.repo.declared.files import declared_in
from mergejudge.repo.declared.javascript import values_of
from mergejudge.repo.declared.python import marks_in
from mergejudge.results.manifest import Gap

# Files in which any change matters. That includes a module named like the runner, which Python would run instead.
_RUNNER_FILE = re.compile(
    r"(^|/)(\.mocharc\.\w+|nextest\.toml|\.cargo/config(\.toml)?"
    r"|(jest|vitest|ava|playwright|karma)\.(config|conf|workspace|setup)\.\w+|go\.work"
    r"|\.mvn/.*|mvnw|gradlew|gradle-wrapper\.jar|junit-platform\.properties|testng\.xml|\.yarn/(releases|plugins)/.*"
    r"|[^/]*\.runsettings|xunit\.runner\.json|testconfig\.json|Directory\.Build\.rsp)$"
    r"|^(pytest|unittest|sitecustomize)(/__(main|init)__)?\.py$"
)
# In files that hold other things too, the keys that matter. A pytest.ini outranks the others even when empty.
_KEYS = {
    "pyproject.toml": ("tool/pytest", "tool/coverage/report/fail_under", "project/entry-points/pytest11"),
    "setup.cfg": ("tool:pytest",),
    "tox.ini": ("pytest",),
    **dict.fromkeys(("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"), ("pytest",)),
    "package.json": ("jest", "mocha", "ava"),
    "bunfig.toml": ("test", "preload", "run"),
    "turbo.json": ("tasks/test", "pipeline/test"),
    ".yarnrc.yml": ("yarnPath", "plugins", "injectEnvironmentFiles"),
    "pnpm-workspace.yaml": ("scriptShell", "nodeOptions", "enablePrePostScripts", "filter"),
    "Cargo.toml": (
        "lib/test",
        "lib/doctest",
        "lib/harness",
        "package/autotests",
        "workspace/exclude",
        "workspace/default-members",
    ),
}
_WHOLE_FILES = (".mocharc.json", ".mocharc.yml", ".mocharc.yaml", "jest.config.json")
# These matter only where tox or nox starts the tests.
_TOX_FILE = re.compile(r"(^|/)(tox\.(ini|toml)|noxfile\.py)$")
_TOX_KEYS = {"pyproject.toml": ("tool/tox",), "setup.cfg": ("tox:tox", "testenv")}
_MEMBERS = {
    "package.json": "workspaces",
    "Cargo.toml": "workspace/members",
    "pnpm-workspace.yaml": "packages",
    "lerna.json": "packages",
}
_LINES = {
    ".npmrc": r"script-shell|ignore-scripts|node-options|^(workspace|filter)\W*=",
    ".yarnrc": r"script-shell|ignore-scripts|yarn-path|^--(run|test)",
    "go.mod": r"^ignore\b",
}
# These hold the settings of the folder above them.
_SETTINGS_FOLDER = re.compile(r"(^|/)(\.cargo|\.config|pytest|unittest|resources|gradle/wrapper|\.(mvn|yarn)(/.*)?)$")
# Files of which only a part affects the tests.
_MIXED_FILE = re.compile(
    "|".join([*map(re.escape, [*_KEYS, *_WHOLE_FILES, *_MEMBERS, *_LINES]), r"conftest\.py", r"vite\.config\.\w+"])
)
_RUNNER_KEY = re.compile(r"(tool[/:])?pytest|jest|mocha")
_ONLY_FOR_THE_RUNNER = re.compile(r"(pytest|mocharc|jest\.config)\.\w+$")
_HOOK = re.compile(r"\b(pytest_(?!asyncio\b)\w+|collect_ignore\w*)")


def runner_changes(base: Snapshot, head: Snapshot) -> Iterator[Gap]:
    renames = Renames.between(base, head)
    if not (base.config.backstop or head.config.backstop):  # configured suites are compared as configuration
        for suite in renames.lost_suites():
            yield weakening("", f"the {suite.name} suite is no longer found", suite.run, "")

    commands = [Commands(base), Commands(head)]
    run_files = {path for each in commands for path in each.files if not declared_in(base.tree, path)}
    makefiles = {path for each in commands for path in each.make_targets}
    starts_tox = any(re.search(r"\b[tn]ox\b", line) for each in commands for line in each.lines)
    uses_tox = starts_tox or head.scope.team_job is not None  # another job may run the tests in any way
    for path in sorted({*map(renames.new_path, base.tree.files), *head.tree.files}):
        old_path = renames.old_path(path)
        is_mixed = path in makefiles or _MIXED_FILE.fullmatch(posixpath.basename(path)) or reader_for(path)
        if uses_tox and _TOX_FILE.search(path) and _can_matter(old_path, base, head):
            yield from _any_change(old_path, path, base, head)
        elif is_mixed and _can_matter(old_path, base, head):
            base_text = base.tree.text(old_path)
            before = _test_settings(old_path, base, base_text, commands, uses_tox)
            after = _test_settings(path, head, base_text, commands, uses_tox)
            was, now = _presence(old_path, base), _presence(path, head)
            if was != now and _may_outrank_others(old_path, base):
                before, after = before + was, after + now
            removed, added = _changed_members(old_path, path, base, head)
            if before != after or removed:
                yield weakening(path, f"the test settings in {path} changed", before + removed, after + added, line=1)
        elif path in run_files or (_RUNNER_FILE.search(path) and _can_matter(old_path, base, head)):
            yield from _any_change(old_path, path, base, head)


def _any_change(old_path: str, path: str, base: Snapshot, head: Snapshot) -> list[Gap]:
    what = f"the test runner's file {path}"
    if old_path == path or old_path not in base.tree or path not in head.tree:
        return file_change(base.tree, head.tree, path if path in head.tree else old_path, what)
    before, after = base.tree.text(old_path), head.tree.text(path)
    return [weakening(path, f"{what} changed", before, after, line=1)] if before != after else []


def _can_matter(path: str, base: Snapshot, head: Snapshot) -> bool:
    """Eval inputs cannot affect the existing tests. Nor can a file in a new folder, except a conftest.py."""
    if (base if path in base.tree else head).skills.in_evals(path):
        return False
    folder = _SETTINGS_FOLDER.sub("", posixpath.dirname(path))
    return not folder or path.endswith("conftest.py") or (base.tree.root / folder).is_dir()


def _test_settings(path: str, side: Snapshot, base_text: str, commands: list[Commands], uses_tox: bool) -> str:
    """The part of a file that affects the tests, as text to compare."""
    name = posixpath.basename(path)
    text = side.tree.text(path)
    if read := reader_for(path):
        return read(text).text
    if name == "conftest.py":
        return _pytest_hooks(text, base_text)
    if name in _LINES:
        return "\n".join(line for line in text.split("\n") if re.search(_LINES[name], line))
    if name.startswith("vite."):
        return "\n".join(values_of("test", path, text))
    if name.lower().endswith("makefile"):
        return make_rules(text, {target for each in commands for target in each.make_targets.get(path, ())})
    if (data := _data(path, text)) is None:
        return text

    keys = list(_KEYS.get(name, ()))
    if uses_tox:
        keys += _TOX_KEYS.get(name, ())
    base_data = _data(path, base_text)
    found = {key.replace("/", "."): _value_of(key, data, base_data) for key in keys}
    if name in _WHOLE_FILES and isinstance(data, dict):
        # The test proof runs the base's version of this file, so it finds a failure that a longer timeout hides.
        found["settings"] = without_harmless(data | {"timeout": None}, base_data)
    found["excluded"] = sorted(each for each in _listed_members(name, data) if each.startswith("!")) or None
    if name == "Cargo.toml":
        found["test"] = _cargo_targets_with_settings(data) or None
    found["scripts"] = _test_scripts(data, base_data, commands)
    try:
        return as_lines(found)
    except RecursionError:
        return text


def _value_of(key: str, data: Any, base_data: Any) -> Any:
    value, on_base = (at(each, *key.split("/")) for each in (data, base_data))
    return without_harmless(value, on_base) if _RUNNER_KEY.fullmatch(key) else value


def _may_outrank_others(path: str, base: Snapshot) -> bool:
    """A runner reads only the first settings that it finds, however harmless they are."""
    others = (each for each in base.tree.files if each != path)
    return bool(_ONLY_FOR_THE_RUNNER.search(path)) or any(_configures_pytest(each, base) for each in others)


def _presence(path: str, side: Snapshot) -> str:
    is_present = path in side.tree and _ONLY_FOR_THE_RUNNER.search(path)
    return "present = true\n" if is_present or _configures_pytest(path, side) else ""


def _configures_pytest(path: str, side: Snapshot) -> bool:
    keys = [key for key in _KEYS.get(posixpath.basename(path), ()) if key.endswith("pytest")]
    return any(at(_data(path, side.tree.text(path)), *key.split("/")) is not None for key in keys)


def _cargo_targets_with_settings(data: Any) -> list[Any]:
    """A [[test]] with only a name and a path just adds tests."""
    targets = at(data, "test")
    if not isinstance(targets, list):
        return []
    return [each for each in targets if not isinstance(each, dict) or each.keys() - {"name", "path"}]


def _test_scripts(data: Any, base_data: Any, commands: list[Commands]) -> dict[str, Any]:
    """None count if the base branch has none, since adding the first test script weakens nothing."""
    wanted = {"test", "pretest", "posttest"}.union(*(each.scripts for each in commands))
    scripts = at(data, "scripts")
    on_base = at(base_data, "scripts")
    if isinstance(scripts, dict) and isinstance(on_base, dict) and wanted & on_base.keys():
        return {name: scripts[name] for name in wanted & scripts.keys()}
    return {}


def _changed_members(old_path: str, path: str, base: Snapshot, head: Snapshot) -> tuple[str, str]:
    """The members that were removed and, if there are any, those that may have taken their place."""
    old_folder, folder = posixpath.dirname(old_path), posixpath.dirname(path)
    before = {resolve(old_folder, each): each for each in _members(old_path, base)}
    renames = Renames.between(base, head)
    after = {renames.old_path(resolve(folder, each)): each for each in _members(path, head)}
    removed = "".join(f"member: {before[each]}\n" for each in sorted(before.keys() - after.keys()))
    added = "".join(f"member: {after[each]}\n" for each in sorted(after.keys() - before.keys()))
    return removed, added if removed else ""


def _members(path: str, side: Snapshot) -> set[str]:
    """The members of a workspace. Only a removed one matters, since a new one adds tests."""
    name = posixpath.basename(path)
    text = side.tree.text(path)
    if read := reader_for(path):
        return read(text).members
    listed = _listed_members(name, _data(path, text)) if name in _MEMBERS else []
    return {each for each in listed if not each.startswith("!")}


def _listed_members(name: str, data: Any) -> list[str]:
    members = at(data, *_MEMBERS[name].split("/")) if name in _MEMBERS else None
    return strings(members, "packages") or strings(members)


def _data(path: str, text: str) -> Any:
    """None if it does not parse."""
    try:
        return parse_yaml(text, path) if path.endswith((".yaml", ".yml")) else parse(path, text)
    except UserError:
        return None


def _pytest_hooks(text: str, base_text: str) -> str:
    """The statements that control pytest, those that they use, and whatever can skip existing tests."""
    statements = []  # each with the name that it defines
    skips = []
    try:
        for node in ast.parse(text).body:
            source = ast.unparse(node)
            name = getattr(node, "name", None) or source.partition(" ")[0]
            statements.append((name, source))
            # A new fixture reaches existing tests only if it is used automatically.
            is_definition = isinstance(node, ast.FunctionDef | ast.Assign)
            if not is_definition or "autouse=True" in source or f"def {name}(" in base_text:
                skips += [f"{name}: {mark}" for mark in sorted(marks_in(node))]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return text if _HOOK.search(text) else ""
    hooks = "\n".join(source for _, source in statements if _HOOK.search(source))
    used = set(re.findall(r"\w+", hooks)) - {"import", "from", "if"}
    return "\n".join([*(source for name, source in statements if _HOOK.search(source) or name in used), *skips])
