"""Carries a renaming or a move in the source over to the base's tests, which could not be loaded otherwise."""

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from mergejudge.backstop.proof.languages import (
    function_around,
    is_import,
    language_of,
    parameters_of,
    replaced,
    syntax_of,
)
from mergejudge.backstop.proof.ownership import stem_of
from mergejudge.repo.declared.syntax import STRINGS, descendants, source_of
from mergejudge.repo.tree import Tree

if TYPE_CHECKING:
    from tree_sitter import Node

_DEFINES = re.compile(r"\w+_(definition|declaration|declarator|item|spec)|assignment")
_WORD = re.compile(r"\w+")
_PATH = re.compile(r"""["'][\w@-]*[./][\w@./-]+["']""")  # as in an import, or in the target of a mock


class SourceRenames:
    def __init__(self, base: Tree, head: Tree, source: Iterable[str], edits: Iterable[tuple[str, str]]) -> None:
        """`source` has the changed source files, and `edits` the texts of the changed tests, before and after."""
        paths = [path for path in source if language_of(path)]
        before = {path: _defined(path, base.text(path)) for path in paths}
        after = {path: _defined(path, head.text(path)) for path in paths}
        old = set[str]().union(*before.values())
        new = set[str]().union(*after.values())
        self._gone = old - new
        old_modules, new_modules = (_module_names(tree) for tree in (base, head))
        self._names = _pairs(
            edits, (old - new) | (old_modules - new_modules), (new - old) | (new_modules - old_modules)
        )
        moved = set[str]().union(*(before[path] - after[path] for path in paths)) & new
        self._moved = moved | {stem_of(path) for path in paths if path not in head and moved & before[path]}
        self._modules = {stem_of(path) for path in paths if moved & (before[path] ^ after[path])}

    def in_path(self, path: str) -> str:
        folder, slash, name = path.rpartition("/")
        return self._in_words(folder) + slash + name

    def in_test(self, path: str, before: str, after: str) -> str:
        """The base's version of a file of the tests, with the names and imports that the source has now."""
        root = syntax_of(path, before) if self._names else None
        if root:
            nodes = (node for node in descendants(root) if self._may_name(node, path))
            spans = {(node.start_byte, node.end_byte): self._in_words(source_of(node)) for node in nodes}
            before = replaced(before, [(*span, text) for span, text in spans.items()])
        old, new = (self._imports_of_moved(path, text) for text in (before, after))
        was, now = (_WORD.findall(" ".join(map(source_of, imports))) for imports in (old, new))
        if not now or self._moved.isdisjoint(was) or now.count("as") > was.count("as"):  # an alias could be anything
            return before
        texts = ["\n".join(map(source_of, new)), *[""] * len(old)]
        return replaced(
            before, [(node.start_byte, node.end_byte, text) for node, text in zip(old, texts, strict=False)]
        )

    def _may_name(self, node: "Node", path: str) -> bool:
        """Only Python refers to a module by an identifier. Elsewhere, such a word is a variable of the test's own."""
        return _is_a_path(node) or (
            "identifier" in node.type and (path.endswith(".py") or source_of(node) in self._gone)
        )

    def _in_words(self, text: str) -> str:
        return _WORD.sub(lambda word: self._names.get(word[0], word[0]), text)

    def _imports_of_moved(self, path: str, text: str) -> list["Node"]:
        root = syntax_of(path, text) if self._moved else None
        imports = filter(is_import, root.named_children if root else ())
        return [each for each in imports if self._modules.intersection(re.findall(r"[\w-]+", source_of(each)))]


def _defined(path: str, text: str) -> set[str]:
    """The names that another file could use."""
    root = syntax_of(path, text)
    nodes = (node for node in descendants(root) if _DEFINES.fullmatch(node.type)) if root else ()
    named = (node.child_by_field_name("name") or node.child_by_field_name("left") for node in nodes)
    public = [name for name in named if name and name.parent and not function_around(name.parent)]
    fields = re.findall(r"\b(?:self|this)\.(\w+)(?:: [^=\n]+)? = ", text)
    return {*map(source_of, public), *fields, *(each for name in public for each in parameters_of(name.parent or name))}


def _module_names(tree: Tree) -> set[str]:
    return {word for path in tree.files if language_of(path) for word in _WORD.findall(path)}


def _pairs(edits: Iterable[tuple[str, str]], gone: set[str], new: set[str]) -> Mapping[str, str]:
    """A name that is gone became the new one that stands in its place, in a line that is otherwise the same."""

    def by_shape(text: str, names: set[str]) -> dict[str, list[str]]:
        shapes = {}
        for line in text.split("\n"):
            if found := [word for word in _WORD.findall(line) if word in names]:
                shapes[_WORD.sub(lambda word: "\0" if word[0] in names else word[0], line.strip())] = found
        return shapes

    pairs: dict[str, str] = {}
    for before, after in edits if gone and new else ():
        now = by_shape(after, new)
        for shape, names in by_shape(before, gone).items():
            pairs |= zip(names, now.get(shape, ()), strict=False)
    return pairs


def _is_a_path(node: "Node") -> bool:
    return node.type in STRINGS and bool(_PATH.fullmatch(source_of(node)))
