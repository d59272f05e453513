"""Tells whether a suite's script ends with its tests, so that their failure keeps nothing else from running."""

import re

from mergejudge.backstop.commands import commands_in, composer_script, in_its_folder, scripts_in, shell_script
from mergejudge.backstop.detection.layout import Layout, resolve
from mergejudge.backstop.discovery import layout_of
from mergejudge.backstop.runners import starts_a_runner, starts_each_runner_once
from mergejudge.backstop.workspaces import goes_on_after_a_failure, members_run_by
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import Backstop
from mergejudge.repo.tree import Tree

_MAX_DEPTH = 5
_HARMLESS = re.compile(r"^\s*#.*|\d?>&\d|\| *tee( +[^\s;&|]+)*", re.M)
# With these, the last command need not be the one that failed, or the last to run.
_UNCLEAR = re.compile(r"\btrap\b|(?<!&)&(?!&)|\|\||set \+e")
_DOES_NOTHING = re.compile(r"echo [^&|;\n]*|true|exit 0")
_PACKAGE_SCRIPT = re.compile(r"(?:p?npm|yarn|bun)(?: -s| --silent)?(?: run| run-script)? ([\w:.-]+)(?: -.*)?")
_COMPOSER_SCRIPT = re.compile(r"composer(?: -\S+)*(?: run| run-script)? ([\w:.-]+)(?: -.*)?")
_SHELL_SCRIPT = re.compile(r"(?:(?:ba|z|da)?sh(?: -\w+)* )?(\S+)(?: .*)?")


def ends_with_tests(backstop: Backstop, snapshot: Snapshot) -> bool:
    """False if it is not certain. If a runner starts twice, its results do not show which start was the last."""
    ends_with_a_runner = _ends_with_a_runner(layout_of(snapshot), resolve("", backstop.dir), backstop.run, _MAX_DEPTH)
    return ends_with_a_runner and starts_each_runner_once(backstop, snapshot)


def _ends_with_a_runner(layout: Layout, folder: str, script: str, depth: int) -> bool:
    script = _HARMLESS.sub("", script.replace("\\\n", " "))
    commands = list(commands_in(folder, script))
    if not commands or not depth or _UNCLEAR.search(script):
        return False
    folder, words = commands[-1]
    if words[0] in ("npm", "pnpm", "yarn", "bun", "composer", "make"):
        folder, words = in_its_folder(folder, words)
    if (members := members_run_by(layout, folder, words)) is not None:
        return _each_member_ends_with_a_runner(layout, members, words, depth - 1)
    last = " ".join(words)
    return starts_a_runner(last) or _ends_with_a_runner(
        layout, folder, _script_of(layout.tree, folder, last), depth - 1
    )


def _each_member_ends_with_a_runner(layout: Layout, members: list[str], words: list[str], depth: int) -> bool:
    scripts = [
        (member, name)
        for member in members
        for name, script in scripts_in(layout.tree, member, "package.json").items()
        if name in words and not _DOES_NOTHING.fullmatch(str(script))
    ]
    if len({name for _, name in scripts}) != 1 or not (len(scripts) == 1 or goes_on_after_a_failure(words)):
        return False
    return all(
        _ends_with_a_runner(layout, member, _package_script(layout.tree, member, name), depth)
        for member, name in scripts
    )


def _script_of(tree: Tree, folder: str, command: str) -> str:
    """The make recipe, package script or shell script that the command runs. Empty if that is not known."""
    if found := re.fullmatch(r"make ([\w.-]+)", command):
        texts = (tree.text(resolve(folder, name)) for name in ("GNUmakefile", "makefile", "Makefile"))
        makefile = next(filter(None, texts), "").replace("\\\n", " ")
        recipes = re.findall(rf"^{re.escape(found[1])} *:.*((?:\n+(?:\t|#).*)*)(\n+(?:if|else))?", makefile, re.M)
        return recipes[0][0] if len(recipes) == 1 and not recipes[0][1] else ""
    if found := _PACKAGE_SCRIPT.fullmatch(command):
        return _package_script(tree, folder, "test" if found[1] == "t" else found[1])
    if found := _COMPOSER_SCRIPT.fullmatch(command):
        return composer_script(tree, folder, found[1])
    found = _SHELL_SCRIPT.fullmatch(command)
    return shell_script(tree, resolve(folder, found[1])) if found else ""


def _package_script(tree: Tree, folder: str, name: str) -> str:
    scripts = scripts_in(tree, folder, "package.json")
    return "" if f"post{name}" in scripts else str(scripts.get(name, ""))
