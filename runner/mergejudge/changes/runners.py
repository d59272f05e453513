"""How the tests are run: the suites, their scripts, and the runners' settings."""

import ast
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from mergejudge.changes.change import as_lines, change, file_change, parse
from mergejudge.evidence.manifest import Gap
from mergejudge.suites.repository import Repository
from mergejudge.suites.test_files import Declarations, test_files

# Files that are all about running tests. A module by the runner's name would be run in its place.
_RUNNER_FILE = re.compile(
    r"(^|/)(\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|\.mocharc\.\w+|nextest\.toml|\.cargo/config(\.toml)?"
    r"|(jest|vitest|ava|playwright|karma)\.(config|conf|workspace|setup)\.\w+|go\.work)$"
    r"|^(pytest|unittest|sitecustomize)(/__(main|init)__)?\.py$"
)
# In files that hold other things too, the keys that matter.
_KEYS = {
    "pyproject.toml": ("tool/pytest", "tool/tox", "tool/coverage/report/fail_under", "project/entry-points/pytest11"),
    "setup.cfg": ("tool:pytest", "tox:tox", "testenv"),
    "package.json": ("jest", "mocha", "ava", "workspaces"),
    "Cargo.toml": ("test", "lib/test", "lib/doctest", "lib/harness", "package/autotests", "workspace/exclude"),
}
_LINES = {".npmrc": r"script-shell|ignore-scripts|node-options", "go.mod": r"^ignore\b"}
_READS_A_FILE = {"make": ("Makefile", "makefile", "GNUmakefile"), "just": ("justfile",), "task": ("Taskfile.yml",)}
_HOOK = re.compile(r"pytest_\w+|collect_ignore\w*")


def runner_changes(base: Repository, head: Repository) -> Iterator[Gap]:
    kept = {each.name for each in head.backstops}
    for backstop in [] if base.config.backstop or head.config.backstop else base.backstops:
        if backstop.name not in kept:
            yield change("", f"the {backstop.name} suite is no longer found", backstop.run, "")

    words = _words_of_commands(base)
    scripts = {posixpath.normpath(file) for word in words for file in _READS_A_FILE.get(word, (word,))}
    scripts -= {*test_files(base.shelf), *test_files(head.shelf)} - _without_tests(base, scripts)
    for path in sorted({*base.tree.files, *head.tree.files}):
        name = posixpath.basename(path)
        is_whole = path in scripts or _RUNNER_FILE.search(path)
        is_vite = name.startswith("vite.config.") and re.search(
            r"\btest *:", base.tree.text(path) + head.tree.text(path)
        )
        if not (is_whole or is_vite or name in (*_KEYS, *_LINES, "conftest.py")) or not _can_matter(path, base, head):
            continue
        if name not in _KEYS and (is_whole or is_vite):
            yield from file_change(base.tree, head.tree, path, f"the test runner's file {path}")
        elif (before := _settings(path, base, words)) != (after := _settings(path, head, words)):
            yield change(path, f"the tests' settings in {path} changed", before, after, line=1)


def _can_matter(path: str, base: Repository, head: Repository) -> bool:
    """Not in a skill's eval inputs, nor in a new folder. A conftest.py reaches beyond its folder."""
    if (base if path in base.tree else head).shelf.in_evals(path):
        return False
    folder = re.sub(r"(^|/)(\.cargo|\.config|pytest|unittest)$", "", posixpath.dirname(path))
    return not folder or path.endswith("conftest.py") or (base.tree.root / folder).is_dir()


def _without_tests(base: Repository, scripts: set[str]) -> set[str]:
    """Named like a test, but a script that runs them."""
    return {path for path in scripts if path.endswith(".sh") or not Declarations(base.tree.text(path)).tests}


def _words_of_commands(repository: Repository) -> set[str]:
    """Those of the backstops, and of every package script that they lead to."""
    scripts = _at(parse("package.json", repository.tree.text("package.json")), "scripts")
    commands, words = [each.run for each in repository.backstops], set[str]()
    while commands:
        found = set(re.findall(r"[\w./:@-]+", commands.pop()))
        found = {prefix + word for word in found for prefix in ("", "pre", "post")} - words
        words |= found
        commands += [str(script) for word in found if isinstance(scripts, dict) and (script := scripts.get(word))]
    return words


def _settings(path: str, repository: Repository, words: set[str]) -> str:
    name, text = posixpath.basename(path), repository.tree.text(path)
    if name == "conftest.py":
        return _hooks(text)
    if name in _LINES:
        return "\n".join(line for line in text.split("\n") if re.search(_LINES[name], line))
    if (data := parse(path, text)) is None:
        return text
    found = {key.replace("/", "."): _at(data, key) for key in _KEYS[name]}
    if name == "package.json" and isinstance(scripts := _at(data, "scripts"), dict):
        found["scripts"] = {
            key: scripts[key] for key in scripts if key in words or key in ("test", "pretest", "posttest")
        }
    try:
        return as_lines(found)
    except RecursionError:
        return text


def _at(data: Any, key: str) -> Any:
    for part in key.split("/"):
        data = data.get(part) if isinstance(data, dict) else None
    return data


def _hooks(text: str) -> str:
    """The statements that steer pytest. Fixtures are free."""
    try:
        statements = [ast.unparse(statement) for statement in ast.parse(text).body]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return text if _HOOK.search(text) else ""
    return "\n".join(each for each in statements if _HOOK.search(each.replace("pytest_asyncio", "")))
