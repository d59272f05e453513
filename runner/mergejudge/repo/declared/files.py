"""Recognises test files, lists the tests in them, and finds the line of a failing test."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from mergejudge.core.values import Place
from mergejudge.repo.declared.base import Declared
from mergejudge.repo.declared.braces import read_braces
from mergejudge.repo.declared.go import read_go
from mergejudge.repo.declared.javascript import read_javascript
from mergejudge.repo.declared.python import read_python
from mergejudge.repo.declared.ruby import read_ruby
from mergejudge.repo.declared.rust import read_rust
from mergejudge.repo.declared.syntax import MAX_CHARS, TooComplex, unplaced_marks
from mergejudge.repo.tree import Tree

_SCRIPT = r"\.[cm]?[jt]sx?$"
# The file names that some test runner collects.
_NAMINGS = (
    r"(^|/)test_[^/]*\.py$",
    r"_test\.py$",
    r"(^|/)test[^/]*\.py$",
    r"_test\.go$",
    r"\.rs$",
    *(rf"{sign}{_SCRIPT}" for sign in (r"\.test", r"\.spec", r"[_-](test|spec)", r"(^|/)test(-[^/]*)?")),
    rf"(^|/)(tests?|__tests__|spec)/.*{_SCRIPT}",
    r"((^|/)test_[^/]*|[._-](test|spec)|[a-zA-Z]Tests?)\.(rb|java|kt|cs|php|exs|swift|c|cc|cpp|sh)$",
    r"(^|/)src/(test|\w+Test)/.*\.(java|kt)$|Tests?/.*\.cs$|(^|/)tests?/.*\.cs$",
)
_IN_OTHER_LANGUAGES = re.compile(_NAMINGS[-2])
_ANY_NAMING = re.compile("|".join(_NAMINGS))


def test_files(tree: Tree) -> list[str]:
    return list(filter(is_test_file, tree.files))


def is_test_file(path: str) -> bool:
    return _ANY_NAMING.search(path) is not None


def naming_of(path: str) -> str:
    return next(naming for naming in _NAMINGS if re.search(naming, path))


def declared_in(tree: Tree, path: str, deselected: frozenset[str] = frozenset()) -> list[Declared] | None:
    """Returns None for a file that is in an unsupported language, or is too large or too complex to parse."""
    return declared_in_text(path, tree.text(path), deselected)


def declared_in_text(path: str, text: str, deselected: frozenset[str] = frozenset()) -> list[Declared] | None:
    if len(text) > MAX_CHARS:
        return None
    try:
        if path.endswith(".py"):
            return read_python(text, deselected)
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # perhaps a newer Python than ours
        names = re.finditer(r"^[ \t]*(?:async )?def (test\w*)", text, re.MULTILINE)
        marks = frozenset(re.findall(r"\b(?:mark|pytest|unittest)\.(?:skip|xfail).*", text))
        return [Declared(found[1], text.count("\n", 0, found.start()) + 1, marks=marks) for found in names]
    with suppress(TooComplex):
        if path.endswith(".go"):
            return read_go(text)
        if path.endswith(".rs"):
            return read_rust(text)
        if re.search(_SCRIPT, path):
            return read_javascript(path, text)
    if is_test_file(path) and path.endswith((".java", ".kt", ".cs", ".php", ".rb")):
        found = read_ruby(text) if path.endswith(".rb") else read_braces(text)
        # A file that is named like a test may inherit its tests, or write them in a style that is not known here.
        return None if not found and _IN_OTHER_LANGUAGES.search(path) else found
    return None


def as_one_test(tree: Tree, path: str) -> Declared:
    """Treats a file that cannot be parsed as a single test."""
    text = tree.text(path)
    marks = unplaced_marks(text) if re.search(rf"\.(go|rs)$|{_SCRIPT}", path) else frozenset()
    return Declared(path, 1, body=tuple(re.findall(r"\w+", text)), marks=marks)


def locate(tree: Tree, failing: Iterable[str]) -> dict[str, Place]:
    """Finds each failing test's line. Runners put the file or suite before a test's name, and parameters after it."""
    wanted = {name: re.sub(r"\[.*\]$|(?<=\w)/[^.: ]*$", "", name) for name in failing}
    last_words = {word for bare in wanted.values() for word in re.findall(r"\w+", bare)[-1:]}
    found: dict[str, list[tuple[tuple[int, int], Place]]] = {name: [] for name in wanted}
    for path in test_files(tree) if wanted else ():
        if last_words.isdisjoint(re.findall(r"\w+", tree.text(path))):
            continue
        for test in declared_in(tree, path) or ():
            around = [*PurePosixPath(path).with_suffix("").parts, *test.group.split()]
            for name, bare in wanted.items():
                if test.name and (bare.endswith(test.name) or name.endswith(test.name)):
                    fit = len(test.name), sum(part in name for part in around)
                    found[name].append((fit, Place(file=path, line=test.line)))
    places = {}
    for name, candidates in found.items():
        best = max((fit for fit, _ in candidates), default=None)
        fitting = [place for fit, place in candidates if fit == best]
        if len(fitting) == 1:  # with several, a guess would mislead
            places[name] = fitting[0]
    return places
