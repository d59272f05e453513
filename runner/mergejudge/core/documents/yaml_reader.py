"""Reads YAML with line numbers. Every scalar stays text, so that 1.10 or no keeps its spelling."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from mergejudge.core.documents.limits import ValueCounter, too_deep
from mergejudge.core.documents.values import Null, Table, Text, line_of
from mergejudge.core.errors import UserError
from mergejudge.core.text import shorten

MAX_ALIASES = 10_000
_CHARS_PER_VALUE = 40  # an alias to a long text counts as several values
_ANY_COMMENT = re.compile(r"[ \t]+(#.*)")
_UNSPACED_COMMENT = re.compile(r"[ \t]+(#\S.*)")


def parse_yaml(text: str, file: str) -> Any:
    """A file with several documents gives a list of them. Raises UserError."""
    try:
        documents = [each for each in _Reader(text, file).documents() if each is not None]
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, file) from None
    except yaml.YAMLError:
        raise UserError("Not valid YAML: it contains a control character", "Save it as UTF-8 text", file) from None
    return documents[0] if len(documents) == 1 else documents


def _syntax_error(error: yaml.MarkedYAMLError, text: str, file: str) -> UserError:
    if "nesting depth" in str(error.problem):  # the parser looks ahead, so it can reach its own limit before ours
        return too_deep(file)
    line = error.problem_mark.line + 1 if error.problem_mark else None
    nearby = "\n".join(text.split("\n")[max(0, line - 2) : line]) if line else ""
    if re.search(r"(?m)^ *\t", nearby):
        fix = "Indent with spaces, not tabs"
    elif re.search(r"(?m)(^ *-?|:)\xa0", nearby):
        fix = "Replace the no-break space on this line or the one before with a plain one"
    else:
        fix = "Fix the syntax there; text that contains ': ' needs quotes"
    return UserError(f"Not valid YAML: {error.problem}", fix, file, line)


class _Anchor(NamedTuple):
    """An anchored value, and what each alias to it adds to the size and depth of the document."""

    value: Any
    size: int
    levels: int


class _Reader:
    """Builds values from the parser's events."""

    def __init__(self, text: str, file: str) -> None:
        self._file = file
        self._lines = re.split("\r\n|[\r\n\x85\u2028\u2029]", text)
        self._events: Iterator[Any] = yaml.parse(text, yaml.CBaseLoader)
        self._anchors: dict[str, _Anchor] = {}
        self._counter = ValueCounter(file)
        self._aliases = 0
        self._chars = 0
        self._deepest = 0  # inside the value that is being read

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self._value(next(self._events), 0)

    def _value(self, event: Any, depth: int, *, is_item: bool = False) -> Any:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line, depth)
        size_before = self._size
        deepest_before = self._deepest
        self._deepest = depth
        self._counter.add(depth)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, is_item=is_item)
            self._chars += len(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(each, depth + 1, is_item=True) for each in self._members()]
        else:
            value = self._table(line, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = _Anchor(value, self._size - size_before, self._deepest - depth)
        self._deepest = max(deepest_before, self._deepest)
        return value

    def _scalar(self, event: Any, *, is_item: bool) -> Text | None:
        is_null = not event.style and event.value.lower() in ("", "~", "null")
        text = (Null if is_null else Text).on_line(event.value, event.start_mark.line + 1)
        text.is_plain = not event.style
        text.is_block = event.style in ("|", ">")
        if loss := self._loss(event, is_item=is_item):
            text.loss = f"on line {text.line}, YAML reads {loss}, so the text is cut. Put it in quotes"
        is_a_word_in_a_list = is_item and text
        return None if is_null and not loss and not is_a_word_in_a_list else text

    def _loss(self, event: Any, *, is_item: bool) -> str:
        """Names what YAML took as a tag or a comment, where the author probably meant it as part of the text."""
        if event.tag and event.tag.startswith("!"):
            return f"'{shorten(event.tag, 60)}' as a tag"
        end = event.end_mark
        if event.style or end.line >= len(self._lines):
            return ""
        # People put a space after the # of a comment, but not in #42 or #fff. Nobody comments on an empty list item.
        comment = _ANY_COMMENT if is_item and not event.value else _UNSPACED_COMMENT
        found = comment.match(self._lines[end.line], end.column)
        return f"'{shorten(found[1], 60)}' as a comment" if found else ""

    def _table(self, line: int, depth: int) -> Table:
        table = Table(self._file, line)
        merged = []
        for event in self._members():
            key = self._value(event, depth)
            value = self._value(next(self._events), depth)
            if isinstance(key, list | Table):
                raise UserError("A key is not text", "Text that starts with { needs quotes", self._file, line)
            if key == "<<":
                sources = value if isinstance(value, list) else [value]
                merged += [each for each in sources if isinstance(each, Table)]
            else:
                table.add(str(key), value, line_of(key))
        for source in merged:
            for key, value in source.items():
                table.setdefault(key, value)
        return table

    def _alias(self, name: str, line: int, depth: int) -> Any:
        if name not in self._anchors:
            fix = "Text that starts with * needs quotes"
            raise UserError(f"Not valid YAML: the alias *{name} has no anchor before it", fix, self._file, line)
        self._aliases += 1
        if self._aliases > MAX_ALIASES:
            raise UserError(f"More than {MAX_ALIASES:,} aliases", "Split the file", self._file)
        anchor = self._anchors[name]
        self._deepest = max(self._deepest, depth + anchor.levels)
        self._counter.add(depth + anchor.levels, anchor.size)
        return anchor.value

    def _members(self) -> Iterator[Any]:
        """Yields the first event of each member of the open list or mapping."""
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            yield event

    @property
    def _size(self) -> int:
        return self._counter.total + self._chars // _CHARS_PER_VALUE
