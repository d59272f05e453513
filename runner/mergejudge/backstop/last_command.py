"""Tells whether a suite's script ends with its tests, so that their failure keeps nothing else from running."""

import posixpath
import re

from mergejudge.backstop.commands import words_of
from mergejudge.backstop.runners import expected_runners, starts_a_runner
from mergejudge.cases.snapshot import Snapshot
from mergejudge.cases.weakening import parse
from mergejudge.core.config import Backstop
from mergejudge.core.nested import at
from mergejudge.repo.tree import Tree

_MAX_DEPTH = 5
_HARMLESS = re.compile(r"^\s*#.*|\d?>&\d|\| *tee( +[^\s;&|]+)*", re.M)
# With these, the last command need not be the one that failed, or the last to run.
_UNCLEAR = re.compile(r"\btrap\b|(?<!&)&(?!&)|\|\||set \+e")
_PACKAGE_SCRIPT = re.compile(r"(?:p?npm|yarn)(?: -s| --silent)?(?: run| run-script)? ([\w:.-]+)(?: -- .*)?")
_SHELL_SCRIPT = re.compile(r"(?:(?:ba|z|da)?sh(?: -\w+)* )?(\S+)(?: .*)?")


def ends_with_tests(backstop: Backstop, snapshot: Snapshot) -> bool:
    """False if it is not certain. If a runner starts twice, its results do not show which start was the last."""
    runners = expected_runners(backstop, snapshot)
    starts_each_once = len(runners) == len(set(runners))
    return starts_each_once and _ends_with_a_runner(snapshot.tree, backstop.dir, backstop.run, _MAX_DEPTH)


def _ends_with_a_runner(tree: Tree, folder: str, script: str, depth: int) -> bool:
    script = _HARMLESS.sub("", script.replace("\\\n", " "))
    commands = [words for command in re.split(r"&&|[|;\n]", script) if (words := words_of(command))]
    if not commands or not depth or _UNCLEAR.search(script):
        return False
    for program, *arguments in commands:
        if program == "cd" and arguments:
            folder = posixpath.join(folder, arguments[0])
    last = " ".join(commands[-1])
    return starts_a_runner(last) or _ends_with_a_runner(tree, folder, _script_of(tree, folder, last), depth - 1)


def _script_of(tree: Tree, folder: str, command: str) -> str:
    """The make recipe, package script or shell script that the command runs. Empty if that is not known."""

    def text_of(name: str) -> str:
        return tree.text(posixpath.normpath(posixpath.join(folder, name)))

    if found := re.fullmatch(r"make ([\w.-]+)", command):
        makefile = (text_of("GNUmakefile") or text_of("makefile") or text_of("Makefile")).replace("\\\n", " ")
        recipes = re.findall(rf"^{re.escape(found[1])} *:.*((?:\n+(?:\t|#).*)*)(\n+(?:if|else))?", makefile, re.M)
        return recipes[0][0] if len(recipes) == 1 and not recipes[0][1] else ""
    if found := _PACKAGE_SCRIPT.fullmatch(command):
        scripts = at(parse("package.json", text_of("package.json")), "scripts")
        name = "test" if found[1] == "t" else found[1]
        return str(scripts.get(name, "")) if isinstance(scripts, dict) and f"post{name}" not in scripts else ""
    found = _SHELL_SCRIPT.fullmatch(command)
    text = text_of(found[1]) if found else ""
    return text if found and (found[1].endswith(".sh") or re.match(r"#!.*sh\b", text)) else ""
