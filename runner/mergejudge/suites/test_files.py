"""The tests that source files declare, read by pattern: Python, JavaScript, TypeScript, Go and Rust."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from mergejudge.domain import Place
from mergejudge.suites.skills import Shelf
from mergejudge.suites.tree import Tree

_FILE = re.compile(
    r"(^|/)(test[^/]*|[^/]*_test|conftest)\.py$|_test\.go$|\.rs$"
    r"|([._-](test|spec)|(^|/)(test(-[^/]*)?|(tests?|__tests__)/.*))\.[cm]?[jt]sx?$"
)
_OTHER_LANGUAGE = re.compile(
    r"((^|/)test_[^/]*|[._-](test|spec)|[a-z]Tests?)\.(rb|java|kt|cs|php|exs|swift|c|cc|cpp|sh)$"
)
_DECLARATION = re.compile(
    r"^[ \t]*(?:(?:async )?def (test\w*)|func ((?:Test|Fuzz|Example)\w*)"
    r"|#\[(?:\w+::)?test\b[^\]]{0,200}\](?:\s*#\[[^\]]{0,200}\]){0,9}\s*(?:pub )?(?:async )?fn (\w+)"
    r"""|(?:await )?[xf]?(?:it|test|describe)(?:\.\w+){0,3}\(\s*(?:'(.*?)'|"(.*?)"|`(.*?)`))""",
    re.MULTILINE,
)
_SKIP = re.compile(
    r"\bmark\.(skip|skipif|xfail)\b|\bpytest\.(skip|xfail|importorskip|exit)\(|\bskipTest\b|\bSkipTest\b"
    r"|@(unittest\.)?(skip\w*|xfail|expectedFailure)\b|\b__test__ *= *False"
    r"|\b(it|test|describe|suite|context|this|t)(\.\w+)?\.(skip\w*|runIf|todo|fixme|failing|fails|only)\b"
    r"|^\s*[xf](it|test|describe)\(|[{,] *(skip|todo|only) *: *(true|['\"])"
    r"|\b[tbf]\.Skip(f|Now)?\(|^//go:build|#\[(ignore|should_panic)\b|#\[cfg_attr\(.*\bignore\b"
)
_SILENCES_OTHERS = re.compile(r"\bonly\b *[(.:]|^\s*f(it|describe)\(")
_MAX_LINE = 400


@dataclass(frozen=True)
class Skip:
    test: str | None  # None: it reaches further than one test
    text: str
    line: int


class Declarations:
    """One file's tests, and the marks that keep them from running or from failing."""

    def __init__(self, text: str) -> None:
        lines = [line[:_MAX_LINE] for line in text.split("\n")]
        source, self.tests, number, at = "\n".join(lines), list[tuple[str, int]](), 1, 0
        for found in _DECLARATION.finditer(source):
            number, at = number + source.count("\n", at, found.end()), found.end()
            self.tests.append(("".join(found.groups("")), number))
        self.skips = [
            Skip(self._owner(line, number), line.strip(), number)
            for number, line in enumerate(lines, 1)
            if _SKIP.search(line) and not line.lstrip().startswith(("# ", "// "))
        ]

    @property
    def running(self) -> list[str]:
        skipped = {skip.test for skip in self.skips}
        return [name for name, _ in self.tests if name not in skipped]

    def _owner(self, line: str, number: int) -> str | None:
        above = bisect_right(self.tests, number, key=lambda test: test[1]) - 1
        declares = above >= 0 and self.tests[above][1] == number
        is_decorator = line.lstrip().startswith(("@", "#[")) and not declares
        index = above + is_decorator
        whole_file = not (is_decorator or declares or line[0].isspace()) or _SILENCES_OTHERS.search(line)
        return None if whole_file or not 0 <= index < len(self.tests) else self.tests[index][0]


def test_files(shelf: Shelf) -> list[str]:
    """Those that may hold tests. Any Rust file can."""
    named = (path for path in shelf.tree.files if _FILE.search(path) or _OTHER_LANGUAGE.search(path))
    return [path for path in named if not shelf.in_evals(path)]


def is_named_as_test(path: str) -> bool:
    return not path.endswith(".rs") or "tests" in PurePosixPath(path).parts


def locate(tree: Tree, failing: Iterable[str]) -> dict[str, Place]:
    """Where each failing test is declared. Runners put its file or suite before the name, and parameters after it."""
    wanted = {name: re.sub(r"\[.*\]$|(?<=\w)/[^.: ]*$", "", name) for name in failing}
    found: dict[str, list[tuple[tuple[int, int], Place]]] = {name: [] for name in wanted}
    for path in filter(_FILE.search, tree.files if wanted else ()):
        folders = PurePosixPath(path).with_suffix("").parts
        for test, line in Declarations(tree.text(path)).tests:
            for name, bare in wanted.items():
                if test and (bare.endswith(test) or name.endswith(test)):
                    found[name].append(
                        ((len(test), sum(part in name for part in folders)), Place(file=path, line=line))
                    )
    places = {}
    for name, candidates in found.items():
        best = max((fit for fit, _ in candidates), default=None)
        if len(fitting := [place for fit, place in candidates if fit == best]) == 1:  # a guess would mislead
            places[name] = fitting[0]
    return places
