"""Follows the test commands to what they run: package scripts, make targets and files."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import dropwhile, pairwise

from mergejudge.backstop.discovery import backstops_of
from mergejudge.cases.snapshot import Snapshot
from mergejudge.cases.weakening import parse
from mergejudge.core.config import Backstop
from mergejudge.core.nested import at

_INTERPRETER = re.compile(r"(ba|z|da)?sh|python[\d.]*|node|tsx|ts-node|bun|deno|ruby|perl|source|\.")
_WRAPPER = re.compile(r"\w+=.*|exec|env|time|sudo|npx|uv|poetry|run|then|else|do|if|-.*")
_SCRIPT_RUNNER = re.compile(r"p?npm|yarn|bun|run-[sp]|npm-run-all|turbo|lerna|concurrently")
_FLAGS_WITH_A_FILE = ("-c", "--config", "-r", "--require", "--import", "--rcfile")
_TASK_FILES = {"just": "justfile", "task": "Taskfile.yml"}


class Commands:
    def __init__(self, snapshot: Snapshot, backstops: Sequence[Backstop] = ()) -> None:
        """Follows the commands of `backstops`, or by default those of all the snapshot's suites."""
        self.lines: list[str] = []  # each command, with no quotes and no variables in front
        self.files: set[str] = set()
        self.scripts: set[str] = set()  # the names of scripts, from any package.json
        self.make_targets: dict[str, set[str]] = {}  # by Makefile
        self._tree = snapshot.tree
        self._waiting = [(_resolve("", each.dir), each.run) for each in backstops or backstops_of(snapshot)]
        seen = set()
        while self._waiting:
            entry = self._waiting.pop()
            if entry not in seen:
                seen.add(entry)
                self._follow(*entry)

    def _follow(self, folder: str, script: str) -> None:
        for command in re.split(r"&&|[|;\n]", script.replace("\\\n", " ")):
            words = words_of(command)
            if not words:
                continue
            self.lines.append(" ".join(words))
            program, *arguments = words
            value_of = dict(pairwise(arguments))
            if program == "cd" and arguments:
                folder = _resolve(folder, arguments[0])
            elif program in ("make", "MAKE"):
                self._follow_make(_resolve(folder, value_of.get("-C", ".")), arguments)
            else:
                for name in _possible_files(program, arguments):
                    self._follow_file(folder, name)
                if _SCRIPT_RUNNER.fullmatch(program):
                    self._follow_scripts(_resolve(folder, value_of.get("--prefix", ".")), arguments)

    def _follow_file(self, folder: str, name: str) -> None:
        path = _resolve(folder, name)
        if path in self._tree:
            self.files.add(path)
            text = self._tree.text(path)
            if path.endswith(".sh") or re.match(r"#!.*sh\b", text):
                self._waiting.append((folder, text))

    def _follow_scripts(self, folder: str, arguments: list[str]) -> None:
        wanted = [prefix + word.removeprefix("npm:") for word in arguments for prefix in ("", "pre", "post")]
        self.scripts.update(wanted)
        scripts = at(parse("package.json", self._tree.text(_resolve(folder, "package.json"))), "scripts")
        if not isinstance(scripts, dict):
            return
        for name, script in scripts.items():
            if any(fnmatchcase(name, pattern) for pattern in wanted):
                self.scripts.add(name)
                self._waiting.append((folder, str(script)))

    def _follow_make(self, folder: str, arguments: list[str]) -> None:
        for name in ("GNUmakefile", "makefile", "Makefile"):
            path = _resolve(folder, name)
            if path in self._tree:
                targets = self.make_targets.setdefault(path, set())
                targets.update(arguments or [""])
                rules = make_rules(self._tree.text(path), targets)
                self._waiting.append((folder, re.sub(r"[$@]", "", rules)))


def make_rules(text: str, targets: set[str]) -> str:
    """The parts of a Makefile that can affect these targets. The target "" stands for the default one."""
    texts = re.findall(r"^[^\s#].*(?:\n+\t.*)*", text.replace("\\\n", " "), re.MULTILINE)
    blocks = [(_names_defined_by(block), block) for block in texts]
    wanted = {*targets, "SHELL", "MAKEFLAGS", "export", "override"}
    if "" in targets:
        rules = (names for names, block in blocks if names and re.match(r"[^=\n]*:(?!=)", block))
        wanted |= next(rules, set())
    while True:
        mentioned = {word for names, block in blocks if names & wanted for word in re.findall(r"[\w./-]+", block)}
        if mentioned <= wanted:
            break
        wanted |= mentioned
    # A block with no name, such as an include, may affect any target.
    relevant = (block for names, block in blocks if names & wanted or not names)
    return "\n".join(block for block in relevant if not block.startswith(".PHONY"))


def _names_defined_by(block: str) -> set[str]:
    """The targets of a rule, or the variable of an assignment."""
    return set(re.split(r"[:=?+]", block)[0].split()) if re.match(r"[\w/-][^\n]*[:=]", block) else set()


def words_of(command: str) -> list[str]:
    """The program and its arguments, without wrappers such as env or npx."""
    command = re.sub(r"--(\w+)=", r"--\1 ", command.partition(" #")[0])
    words = re.findall(r"""[^\s'"()@][^\s'"()]*""", command)
    return list(dropwhile(_WRAPPER.fullmatch, words))


def _possible_files(program: str, arguments: list[str]) -> list[str]:
    """The words that may name a file which the command runs, or takes its settings from."""
    value_of = dict(pairwise(arguments))
    names = [_TASK_FILES.get(program, program), *(value_of[flag] for flag in _FLAGS_WITH_A_FILE if flag in value_of)]
    if _INTERPRETER.fullmatch(program):
        names += [word for word in arguments if not word.startswith("-")][:1]
    return names


def _resolve(folder: str, name: str) -> str:
    path = posixpath.normpath(posixpath.join(folder, name))
    return "" if path == "." else path
