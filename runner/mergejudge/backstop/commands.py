"""What the test commands lead to: package scripts, make targets, and the files that they run."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

from mergejudge.backstop.discovery import backstops_of
from mergejudge.cases.snapshot import Snapshot
from mergejudge.cases.weakening import parse
from mergejudge.core.config import Backstop
from mergejudge.core.nested import at

_INTERPRETER = re.compile(r"(ba|z|da)?sh|python[\d.]*|node|tsx|ts-node|bun|deno|ruby|perl|source|\.")
_WRAPPER = re.compile(r"\w+=.*|exec|env|time|sudo|npx|uv|poetry|run|then|else|do|if|-.*")
_TAKES_SETTINGS = ("-c", "--config", "-r", "--require", "--import", "--rcfile")
_READS = {"just": "justfile", "task": "Taskfile.yml"}


class Commands:
    def __init__(self, snapshot: Snapshot, backstops: Sequence[Backstop] = ()) -> None:
        """Those of `backstops`, else of all that the repository has."""
        self.lines: list[str] = []  # each command, with no quotes and no variables in front
        self.files: set[str] = set()
        self.scripts: set[str] = set()  # their names, in whichever package.json
        self.make_words: dict[str, set[str]] = {}  # for each Makefile, the targets that are asked for
        self._tree, self._seen = snapshot.tree, set[tuple[str, str]]()
        self._waiting = [("", each.run) for each in backstops or backstops_of(snapshot)]
        while self._waiting:
            if (entry := self._waiting.pop()) not in self._seen:
                self._seen.add(entry)
                self._follow(*entry)

    def _follow(self, folder: str, script: str) -> None:
        for command in re.split(r"&&|[|;\n]", script.replace("\\\n", " ")):
            words = re.findall(r"""[^\s'"()@][^\s'"()]*""", re.sub(r"--(\w+)=", r"--\1 ", command.partition(" #")[0]))
            start = next((n for n, word in enumerate(words) if not _WRAPPER.fullmatch(word)), None)
            if start is None:
                continue
            program, *arguments = words[start:]
            self.lines.append(" ".join(words[start:]))
            values = dict(pairwise(arguments))
            if program == "cd" and arguments:
                folder = self._path(folder, arguments[0])
            elif program in ("make", "MAKE"):
                self._follow_make(self._path(folder, values.get("-C", ".")), arguments)
            else:
                run = [_READS.get(program, program), *(values[flag] for flag in _TAKES_SETTINGS if flag in values)]
                run += (
                    [each for each in arguments if not each.startswith("-")][:1]
                    if _INTERPRETER.fullmatch(program)
                    else []
                )
                for word in run:
                    self._follow_file(folder, word)
                self._follow_scripts(self._path(folder, values.get("--prefix", ".")), program, arguments)

    def _follow_file(self, folder: str, word: str) -> None:
        if (path := self._path(folder, word)) in self._tree:
            self.files.add(path)
            if path.endswith(".sh") or re.match(r"#!.*sh\b", self._tree.text(path)):
                self._waiting.append((folder, self._tree.text(path)))

    def _follow_scripts(self, folder: str, program: str, arguments: list[str]) -> None:
        if re.fullmatch(r"p?npm|yarn|bun|run-[sp]|npm-run-all|turbo|lerna|concurrently", program):
            scripts = at(parse("package.json", self._tree.text(self._path(folder, "package.json"))), "scripts")
            wanted = [prefix + word.removeprefix("npm:") for word in arguments for prefix in ("", "pre", "post")]
            self.scripts.update(wanted)
            for name, script in scripts.items() if isinstance(scripts, dict) else ():
                if any(fnmatchcase(name, pattern) for pattern in wanted):
                    self.scripts.add(name)
                    self._waiting.append((folder, str(script)))

    def _follow_make(self, folder: str, arguments: list[str]) -> None:
        for path in (self._path(folder, name) for name in ("GNUmakefile", "makefile", "Makefile")):
            if path in self._tree:
                self.make_words.setdefault(path, set()).update(arguments or [""])
                self._waiting.append(
                    (folder, re.sub(r"[$@]", "", make_rules(self._tree.text(path), self.make_words[path])))
                )

    @staticmethod
    def _path(folder: str, word: str) -> str:
        path = posixpath.normpath(posixpath.join(folder, word))
        return "" if path == "." else path


def make_rules(text: str, targets: set[str]) -> str:
    """The rules of these targets, all that they mention, and all that may bear on any rule. "" is the first target."""
    blocks = re.findall(r"^[^\s#].*(?:\n+\t.*)*", text.replace("\\\n", " "), re.MULTILINE)
    named = [
        (set(re.split(r"[:=?+]", block)[0].split()) if re.match(r"[\w/-][^\n]*[:=]", block) else set(), block)
        for block in blocks
    ]
    wanted, size = {*targets, "SHELL", "MAKEFLAGS", "export", "override"}, 0
    if "" in targets:
        wanted |= next((names for names, block in named if names and re.match(r"[^=\n]*:(?!=)", block)), set())
    while size < (size := len(wanted)):
        wanted |= {word for names, block in named if names & wanted for word in re.findall(r"[\w./-]+", block)}
    return "\n".join(
        block for names, block in named if (names & wanted or not names) and not block.startswith(".PHONY")
    )
