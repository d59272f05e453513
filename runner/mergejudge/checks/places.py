"""Compares the lines that a judge cites by their text, since an edit above a line changes its number."""

import posixpath

from mergejudge.core.values import Place
from mergejudge.repo.tree import Tree


def is_added(place: Place | None, base: Tree, head: Tree) -> bool:
    """Whether the head's file has that line more often than the base's."""
    if place is None:
        return False
    line = _line_at(place, head)
    return _lines(place.file, head).count(line) > _lines(_old_path(place.file, base, head), base).count(line)


def is_the_same_place(old: Place | None, new: Place | None, base: Tree, head: Tree) -> bool:
    if old is None or new is None:
        return False
    return old.file == _old_path(new.file, base, head) and _line_at(old, base) == _line_at(new, head)


def _old_path(path: str, base: Tree, head: Tree) -> str:
    """A file has moved if one with its name or its text is gone."""
    if path in base:
        return path
    gone = (each for each in base.files if each not in head)
    name, text = posixpath.basename(path), head.text(path)
    return next((each for each in gone if posixpath.basename(each) == name or base.text(each) == text), path)


def _line_at(place: Place, tree: Tree) -> str:
    return "".join(_lines(place.file, tree)[place.line - 1 : place.line])


def _lines(path: str, tree: Tree) -> list[str]:
    return [line.strip() for line in tree.text(path).split("\n")] if path in tree else []
