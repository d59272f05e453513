"""JSON, JSON Lines and YAML whose strings and objects know their line."""

import json
import json.decoder
import json.scanner
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml

from mergejudge.core.errors import UserError
from mergejudge.core.nested import items
from mergejudge.core.text import encodable, plain_key, shorten

MAX_BYTES = 10_000_000
MAX_DEPTH = 100
MAX_VALUES = 500_000
MAX_ALIASES = 10_000
_CHARS_A_VALUE = 40  # in what an alias stands for
_ANY_COMMENT = re.compile(r"[ \t]+(#.*)")
_UNSPACED_COMMENT = re.compile(r"[ \t]+(#\S.*)")


class Text(str):
    line: int
    is_block: bool = False  # YAML ends it with a newline that nobody typed
    loss: str = ""  # what YAML may have taken from it, against its author's wish


class Null(Text):
    """No value, though something was written. In a list of words, null is one more word."""


class Number(float):
    """19.90 is not 19.9 to a check that looks for it."""

    written: str


class Table(dict[str, Any]):
    def __init__(self, file: str, line: int) -> None:
        self.file, self.line = file, line

    def add(self, key: str, value: Any, line: int | None = None) -> None:
        if key in self and key[:1].isalpha():  # keys such as "//" are comments
            raise UserError(f"The key '{key}' is given twice", "Join the two", self.file, line or self.line)
        self[key] = value

    def plain(self, spell: Callable[[str], str] = plain_key) -> "Table":
        """With its keys in one spelling."""
        table = Table(self.file, self.line)
        for key, value in self.items():
            table.add(spell(key), value, line_of(value))
        return table


def line_of(value: object) -> int | None:
    return value.line if isinstance(value, Text | Table) else None


def is_blank(value: Any) -> bool:
    return value in (None, [], {}) or isinstance(value, Null) or (isinstance(value, str) and not value.strip())


def written(value: Any) -> str:
    """A single value, as it stands in the file."""
    if isinstance(value, str):
        return value.rstrip("\n") if isinstance(value, Text) and value.is_block else str(value)
    return value.written if isinstance(value, Number) else json.dumps(value)


def loss_in(value: Any) -> str:
    """Why some text in it may not be all that its author wrote."""
    return value.loss if isinstance(value, Text) else next(filter(None, map(loss_in, items(value))), "")


def read_text(path: Path, shown_as: str) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"Larger than {MAX_BYTES:,} bytes", "Move long inputs into files", shown_as)
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError("Not UTF-8 text", "Save it as UTF-8", shown_as) from None
    except OSError as error:
        raise UserError(f"Cannot be read ({error.strerror})", "Mend the file", shown_as) from None

    if text.lstrip().startswith("```"):
        raise UserError("It is inside a Markdown code fence", "Remove the lines with ```", shown_as, 1)
    return text


def load(path: Path, shown_as: str) -> Any:
    """In YAML every value is text, so that 1.10 or no stays as written."""
    text = read_text(path, shown_as)
    if shown_as.lower().endswith((".yaml", ".yml")):
        return parse_yaml(text, shown_as)
    return _Json(text, shown_as).read(one_a_line=shown_as.lower().endswith(".jsonl"))


def parse_yaml(text: str, file: str) -> Any:
    """Several documents are a list."""
    try:
        documents = [each for each in _Yaml(text, file).documents() if each is not None]
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # the parser looks ahead, and meets its own limit first
            raise _too_deep(file) from None
        line = error.problem_mark.line + 1 if error.problem_mark else None
        fix = "Mend the syntax there; text that holds ': ' needs quotes"
        near = "\n".join(text.split("\n")[max(0, line - 2) : line]) if line else ""
        if re.search(r"(?m)^ *\t", near):
            fix = "Indent with spaces, not tabs"
        elif re.search(r"(?m)(^ *-?|:)\xa0", near):
            fix = "Replace the no-break space on this line or the one before with a plain one"
        raise UserError(f"Not valid YAML: {error.problem}", fix, file, line) from None
    except yaml.YAMLError:
        raise UserError("Not valid YAML: it holds a control character", "Save it as UTF-8 text", file) from None
    return documents[0] if len(documents) == 1 else documents


class _Reader:
    def __init__(self, file: str) -> None:
        self._file, self._values = file, 0

    def _count(self, depth: int, values: int = 1) -> None:
        self._values += values
        if depth > MAX_DEPTH:
            raise _too_deep(self._file)
        if self._values > MAX_VALUES:
            raise UserError(f"More than {MAX_VALUES:,} values, with aliases written out", "Split it", self._file)


class _Json(_Reader):
    """Only the scanner written in Python lets us see positions."""

    def __init__(self, text: str, file: str) -> None:
        super().__init__(file)
        self._text, self._depth = text, 0
        self._breaks = [found.end() for found in re.finditer("\n", text)]
        self._internals: Any = json.decoder
        decoder: Any = json.JSONDecoder(object_pairs_hook=list, parse_float=_number)
        decoder.parse_string, decoder.parse_object = self._string, self._object
        decoder.parse_array = lambda place, _: self._internals.JSONArray(place, self._item)
        decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
        self._decoder = decoder

    def read(self, *, one_a_line: bool) -> Any:
        try:
            return list(self._sequence()) if one_a_line else self._decoder.decode(self._text)
        except json.JSONDecodeError as error:
            before = error.doc[: error.pos].rstrip()
            if before.endswith(",") and error.doc[error.pos : error.pos + 1] in ("]", "}"):
                raise UserError(
                    "Not valid JSON: a trailing comma", "Remove it", self._file, before.count("\n") + 1
                ) from None
            if not error.doc.strip():
                raise UserError(
                    "Not valid JSON: the file is empty", "Fill it in, or remove it", self._file, 1
                ) from None
            if error.doc.startswith(("//", "/*", "#"), error.pos):
                raise UserError("Not valid JSON: a comment", "Remove it", self._file, error.lineno) from None
            cause = f"Not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
            raise UserError(cause, "Mend the syntax there", self._file, error.lineno) from None
        except ValueError:
            raise UserError("A number is too long", "Put it in quotes", self._file) from None

    def _sequence(self) -> Iterator[Any]:
        at, filled = 0, re.compile(r"\S")
        while start := filled.search(self._text, at):
            self._count(0)
            value, at = self._decoder.raw_decode(self._text, start.start())
            yield value

    def _inner(self, source: str, start: int) -> Any:
        self._depth += 1
        self._count(self._depth)
        found = self._decoder.scan_once(source, start)
        self._depth -= 1
        return found

    def _item(self, source: str, start: int) -> tuple[Any, int]:
        value, end = self._inner(source, start)
        return _text("null", bisect_right(self._breaks, start) + 1, Null) if value is None else value, end

    def _string(self, source: str, start: int, strict: bool) -> tuple[Text, int]:
        value, end = self._internals.scanstring(source, start, strict)
        return _text(value, bisect_right(self._breaks, start) + 1), end

    def _object(self, place: tuple[str, int], strict: bool, _: object, *rest: object) -> tuple[Table, int]:
        pairs, end = self._internals.JSONObject(place, strict, self._inner, *rest)
        table = Table(self._file, bisect_right(self._breaks, place[1] - 1) + 1)
        for key, value in pairs:
            table.add(encodable(key), value, line_of(value))
        return table, end


class _Yaml(_Reader):
    def __init__(self, text: str, file: str) -> None:
        super().__init__(file)
        self._events: Iterator[Any] = yaml.parse(text, yaml.CBaseLoader)
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # with its size and its height
        self._aliases = self._deepest = self._chars = 0
        self._lines = re.split("\r\n|[\r\n\x85\u2028\u2029]", text)

    def documents(self) -> Iterator[Any]:
        return (
            self._value(next(self._events), 0) for each in self._events if isinstance(each, yaml.DocumentStartEvent)
        )

    def _value(self, event: Any, depth: int, *, is_item: bool = False) -> Any:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line, depth)
        before, deepest, self._deepest = self._size, self._deepest, depth
        self._count(depth)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, is_item=is_item)
            self._chars += len(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(each, depth + 1, is_item=True) for each in self._members()]
        else:
            value = self._table(line, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return value

    def _scalar(self, event: Any, *, is_item: bool) -> Text | None:
        is_null = not event.style and event.value.lower() in ("", "~", "null")
        text = _text(event.value, event.start_mark.line + 1, Null if is_null else Text)
        text.is_block = event.style in ("|", ">")
        if loss := self._loss(event, is_item=is_item):
            text.loss = f"on line {text.line}, YAML reads {loss}, so the text is cut. Put it in quotes"
        return None if is_null and not (loss or (is_item and text)) else text

    def _loss(self, event: Any, *, is_item: bool) -> str:
        if event.tag and event.tag.startswith("!"):
            return f"'{shorten(event.tag, 60)}' as a tag"
        end = event.end_mark
        if event.style or end.line >= len(self._lines):
            return ""
        # People put a space after the # of a comment, and none in #42 or #fff. An empty item needs no comment.
        comment = _ANY_COMMENT if is_item and not event.value else _UNSPACED_COMMENT
        found = comment.match(self._lines[end.line], end.column)
        return f"'{shorten(found[1], 60)}' as a comment" if found else ""

    def _table(self, line: int, depth: int) -> Table:
        table, merged = Table(self._file, line), []
        for event in self._members():
            key, value = self._value(event, depth), self._value(next(self._events), depth)
            if isinstance(key, list | Table):
                raise UserError("A key is not text", "Text that starts with { needs quotes", self._file, line)
            if key == "<<":
                merged += [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, Table)]
            else:
                table.add(str(key), value, line_of(key))
        for key, value in (pair for each in merged for pair in each.items()):
            table.setdefault(key, value)
        return table

    def _alias(self, name: str, line: int, depth: int) -> Any:
        if name not in self._anchors:
            fix = "Text that starts with * needs quotes"
            raise UserError(f"Not valid YAML: the alias *{name} has no anchor before it", fix, self._file, line)
        self._aliases += 1
        if self._aliases > MAX_ALIASES:
            raise UserError(f"More than {MAX_ALIASES:,} aliases", "Split it", self._file)
        value, size, height = self._anchors[name]
        self._deepest = max(self._deepest, depth + height)
        self._count(depth + height, size)
        return value

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    @property
    def _size(self) -> int:
        return self._values + self._chars // _CHARS_A_VALUE


def _number(text: str) -> Number:
    number = Number(text)
    number.written = text
    return number


def _text(value: str, line: int, kind: type[Text] = Text) -> Text:
    located = kind(encodable(value))
    located.line = line
    return located


def _too_deep(file: str) -> UserError:
    return UserError(f"Nested too deeply: more than {MAX_DEPTH} levels", "Flatten it", file)


_TRUTHS = {
    **dict.fromkeys(("true", "yes", "1", "trigger", "should_trigger", "activate"), True),
    **dict.fromkeys(("false", "no", "0", "no_trigger", "not_trigger", "should_not_trigger", "no_activate"), False),
}


def truth(value: Any) -> bool | None:
    """A yes or a no, however it is written. None for anything else."""
    return _TRUTHS.get(plain_key(str(value)))
