"""Says whether a line that a judge cites at the head is one of the base's, or one that the change adds."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher

from mergejudge.core.values import Place
from mergejudge.repo.tree import Tree
from mergejudge.results.grades import Grade


class Places:
    def __init__(self, base: Tree, head: Tree, changed: Sequence[str]) -> None:
        self._base = base
        self._head = head
        self._changed = changed

    def are_the_same(self, old: Grade, new: Grade) -> bool:
        """Without a quote, a line's number is only a guess."""
        if not (old.quote and new.quote and old.place and new.place):
            return False
        return self._origin(new.place) == ("equal", old.place)

    def is_written(self, place: Place | None) -> bool:
        """Whether the change adds or edits the line. One that only moves is not written anew."""
        if place is None or self._origin(place)[0] == "equal":
            return False
        before, after = (
            Counter(line for path in self._changed for line in _lines(path, tree)) for tree in (self._base, self._head)
        )
        return any(after[line] > before[line] for line in _lines(place.file, self._head)[place.line - 1 : place.line])

    def is_inserted(self, place: Place | None) -> bool:
        """Whether it is written where no line was before."""
        return place is not None and self.is_written(place) and self._origin(place)[0] == "insert"

    def _origin(self, place: Place) -> tuple[str, Place | None]:
        """What the diff does to the line, in difflib's words, and where it was if it is unchanged."""
        old_path = self._old_path(place.file)
        matcher = SequenceMatcher(None, _lines(old_path, self._base), _lines(place.file, self._head))
        for edit, old_start, _, start, end in matcher.get_opcodes():
            if start < place.line <= end:
                return edit, Place(file=old_path, line=old_start + place.line - start) if edit == "equal" else None
        return "equal", None  # the file is not plain text

    def _old_path(self, path: str) -> str:
        """A file has moved if one with its name or its text is gone."""
        if path in self._base:
            return path
        gone = (each for each in self._changed if each not in self._head)
        name, text = posixpath.basename(path), self._head.text(path)
        return next((each for each in gone if posixpath.basename(each) == name or self._base.text(each) == text), path)


def _lines(path: str, tree: Tree) -> list[str]:
    return [line.strip() for line in tree.text(path).split("\n")] if path in tree else []
