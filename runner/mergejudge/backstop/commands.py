"""Follows the test commands to what they run: package scripts, workspaces, make targets and files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import dropwhile, pairwise
from typing import Any

from mergejudge.backstop.detection.layout import resolve
from mergejudge.backstop.discovery import backstops_of, layout_of
from mergejudge.backstop.workspaces import members_run_by
from mergejudge.cases.snapshot import Snapshot
from mergejudge.cases.weakening import parse
from mergejudge.core.config import Backstop
from mergejudge.core.nested import at
from mergejudge.repo.tree import Tree

_INTERPRETER = re.compile(r"(ba|z|da)?sh|python[\d.]*|node|tsx|ts-node|bun|deno|ruby|perl|source|\.")
_WRAPPER = re.compile(r"\w+=.*|exec|env|time|sudo|npx|uv|poetry|run|then|else|do|if|-.*")
_SCRIPT_RUNNER = re.compile(r"p?npm|yarn|bun|run-[sp]|npm-run-all|turbo|lerna|concurrently")
_FLAGS_WITH_A_FILE = ("-c", "--config", "-r", "--require", "--import", "--rcfile")
_FLAGS_WITH_A_FOLDER = ("-C", "--prefix", "--dir", "--cwd", "--working-dir")
_TASK_FILES = {"just": "justfile", "task": "Taskfile.yml"}


@dataclass(frozen=True)
class Line:
    """One command, or a script of several."""

    text: str
    folder: str
    member: str | None = None  # the member of a workspace whose script led to it


class Commands:
    def __init__(self, snapshot: Snapshot, backstops: Sequence[Backstop] = ()) -> None:
        """Follows the commands of `backstops`, or by default those of all the snapshot's suites."""
        self.followed: list[Line] = []  # each command, with no quotes and no variables in front
        self.files: set[str] = set()
        self.scripts: set[str] = set()  # the names of scripts, from any package.json
        self.manifests: set[str] = set()  # each package.json and composer.json whose scripts were followed
        self.make_targets: dict[str, set[str]] = {}  # by Makefile
        self._tree = snapshot.tree
        self._layout = layout_of(snapshot)
        self._waiting = [Line(each.run, resolve("", each.dir)) for each in backstops or backstops_of(snapshot)]
        seen = set()
        while self._waiting:
            script = self._waiting.pop()
            if script not in seen:
                seen.add(script)
                for folder, words in commands_in(script.folder, script.text):
                    self._follow(Line(" ".join(words), folder, script.member))

    @property
    def lines(self) -> list[str]:
        return [line.text for line in self.followed]

    def _follow(self, line: Line) -> None:
        self.followed.append(line)
        program, *arguments = words = line.text.split(" ")
        inside = replace(line, folder=in_its_folder(line.folder, words)[0])
        if program in ("make", "MAKE"):
            self._follow_make(inside, arguments)
            return
        for name in _possible_files(program, arguments):
            self._follow_file(line, name)
        if (members := members_run_by(self._layout, inside.folder, words)) is not None:
            self.scripts.update(arguments)
            for member in members:
                self._follow_scripts(Line(line.text, member, member), [each for each in arguments if "*" not in each])
        elif program == "composer":
            self.manifests.add(resolve(inside.folder, "composer.json"))
            self._waiting += [
                replace(inside, text=composer_script(self._tree, inside.folder, each)) for each in arguments
            ]
        elif _SCRIPT_RUNNER.fullmatch(program) and words[:2] != ["bun", "test"]:
            self._follow_scripts(inside, arguments)

    def _follow_file(self, line: Line, name: str) -> None:
        path = resolve(line.folder, name)
        if path in self._tree:
            self.files.add(path)
            self._waiting.append(replace(line, text=shell_script(self._tree, path)))

    def _follow_scripts(self, line: Line, arguments: list[str]) -> None:
        wanted = [prefix + word.removeprefix("npm:") for word in arguments for prefix in ("", "pre", "post")]
        self.scripts.update(wanted)
        self.manifests.add(resolve(line.folder, "package.json"))
        for name, script in scripts_in(self._tree, line.folder, "package.json").items():
            if any(fnmatchcase(name, pattern) for pattern in wanted):
                self.scripts.add(name)
                self._waiting.append(replace(line, text=str(script)))

    def _follow_make(self, line: Line, arguments: list[str]) -> None:
        for name in ("GNUmakefile", "makefile", "Makefile"):
            path = resolve(line.folder, name)
            if path in self._tree:
                targets = self.make_targets.setdefault(path, set())
                targets.update(arguments or [""])
                rules = make_rules(self._tree.text(path), targets)
                self._waiting.append(replace(line, text=re.sub(r"[$@]", "", rules)))


def commands_in(folder: str, script: str) -> Iterator[tuple[str, list[str]]]:
    """The words of each command in a shell script, with the folder that it runs in."""
    outside = []  # the folders that the open subshells started in
    for command in re.split(r"&&|[|;\n]", script.replace("\\\n", " ")):
        opened = command.count("(") - command.count(")")
        outside += [folder] * opened
        if words := words_of(command):
            yield folder, words
            if words[0] == "cd" and words[1:]:
                folder = resolve(folder, words[1])
        while opened < 0 and outside:
            folder = outside.pop()
            opened += 1


def in_its_folder(folder: str, words: list[str]) -> tuple[str, list[str]]:
    """Where an option tells make or a package manager to work, and the command without that option."""
    for place, (option, to) in enumerate(pairwise(words)):
        if place and option in _FLAGS_WITH_A_FOLDER:
            return resolve(folder, to), [*words[:place], *words[place + 2 :]]
    return folder, words


def scripts_in(tree: Tree, folder: str, manifest: str) -> dict[str, Any]:
    scripts = at(parse(manifest, tree.text(resolve(folder, manifest))), "scripts")
    return scripts if isinstance(scripts, dict) else {}


def composer_script(tree: Tree, folder: str, name: str) -> str:
    """As a shell script. It is empty if there is none of that name."""
    scripts = scripts_in(tree, folder, "composer.json")
    steps = scripts.get(name, [])
    text = "\n".join(map(str, steps if isinstance(steps, list) else [steps]))
    return re.sub(r"(?m)^@(\S+)", lambda found: f"composer {found[1]}" if found[1] in scripts else found[1], text)


def shell_script(tree: Tree, path: str) -> str:
    """The file's text, or nothing if it is not a shell script."""
    text = tree.text(path)
    return text if path.endswith(".sh") or re.match(r"#!.*sh\b", text) else ""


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
