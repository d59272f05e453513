"""Reads a scenario's CSV file, in the forms that spreadsheets save, into rows with their line numbers."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mergejudge.core.documents import read_text
from mergejudge.core.errors import UserError
from mergejudge.core.text import shorten
from mergejudge.scenarios.surfaces import normalized

MAX_ROWS = 1_000
_REQUIRED = ("id", "surface", "intent")
_COLUMNS = {
    **{name: name for name in _REQUIRED},
    **dict.fromkeys(("dependson", "depends", "dependencies"), "after"),
    "stepid": "id",
}
_QUOTE_IT = 'Put quotes around a cell that contains a comma, as in "login,seed"'
_REQUIREMENT = re.compile(
    r"assert|expect|must|should|forbid|criteri|accept|verif|validat|check(?!ed)|postcondition|^then$"
)
_CONTINUES_A_SENTENCE = re.compile(r"(and|but|or|nor|not?|then|with|without|so|which|while|plus|except|unless)\b")


@dataclass(frozen=True)
class Row:
    line: int
    id: str
    surface: str
    intent: str
    after: str = ""
    hint: str = ""
    trace: str = ""
    ignored: tuple[str, ...] = ()  # the other columns in which it has text
    gap: str | None = None  # set if part of what the step expects may be in a column that is not read


class _Record(NamedTuple):
    line: int
    cells: list[str]
    source: str  # as it stands in the file


@dataclass(frozen=True)
class _Header:
    delimiter: str
    line: int
    names: list[str]

    @cached_property
    def columns(self) -> list[str | None]:
        """For each column, the field of Row that it fills."""
        return list(map(_column, self.names))

    @property
    def required_columns(self) -> int:
        return len(set(_REQUIRED).intersection(self.columns))


def read_rows(path: Path, file: str) -> list[Row]:
    text = read_text(path, file)
    header = max((_find_header(text, each) for each in ",;\t|"), key=lambda found: found.required_columns)
    _check_header(header, file)
    records = [each for each in _records(text, header.delimiter, file) if each.line > header.line and any(each.cells)]
    if not records:
        raise UserError("There is no step below the header", "Add a row for each step", file, header.line)
    if len(records) > MAX_ROWS:
        raise UserError(f"There are more than {MAX_ROWS:,} steps", "Split the scenario", file, header.line)
    rows = [_row(record, header, file) for record in records]
    _check_dependency_cells(rows, records, header, file)
    return rows


def _check_header(header: _Header, file: str) -> None:
    columns = header.columns
    for name in _REQUIRED:
        if name not in columns:
            fix = "The header needs Id, Surface and Intent"
            raise UserError(f"There is no column {name.title()}", fix, file, header.line)
    for name, key in zip(header.names, columns, strict=True):
        if key and columns.count(key) > 1:
            raise UserError(f"The column {name} is given twice", "Merge the two columns", file, header.line)


def _row(record: _Record, header: _Header, file: str) -> Row:
    width = max(number for number, name in enumerate(header.names, 1) if name)
    if any(record.cells[width:]):
        raise UserError("This row has more cells than the header", _QUOTE_IT, file, record.line)
    fields = {}
    ignored = []
    for number, (name, key, cell) in enumerate(zip(header.names, header.columns, record.cells, strict=False), 1):
        if key:
            fields[key] = cell
        elif cell:
            ignored.append(name or f"number {number}")
    for name in _REQUIRED:
        if not fields.get(name):
            raise UserError(f"This step has no {name.title()}", "Fill it in, or remove the row", file, record.line)
    gap = _split_sentence(record, header) or _unread_requirement(ignored)
    return Row(record.line, **fields, ignored=tuple(ignored), gap=gap)


def _check_dependency_cells(rows: list[Row], records: list[_Record], header: _Header, file: str) -> None:
    """Without quotes, the second id of "login,seed" lands in the column after DependsOn."""
    if header.delimiter == "\t" or "after" not in header.columns:
        return
    ids = {row.id for row in rows}
    next_column = header.columns.index("after") + 1
    for row, record in zip(rows, records, strict=True):
        if not row.after or next_column >= len(record.cells):
            continue
        cell = record.cells[next_column]
        is_another_step = cell in ids and cell not in (row.id, *re.split(r"\s*[,;]\s*", row.after))
        may_be_a_count = cell.isdecimal() and len(record.cells) <= len(header.names)
        if is_another_step and not may_be_a_count:
            raise UserError(f"DependsOn spills over: '{cell}' is in the next column", _QUOTE_IT, file, row.line)


def _split_sentence(record: _Record, header: _Header) -> str | None:
    """An unquoted comma in a sentence pushes the rest of the row to the right, out of the columns that are graded."""
    cells = record.cells
    columns = header.columns
    delimiter = header.delimiter
    if delimiter == "\t":
        return None
    # In a row with a space after every comma, such a space is no sign of a sentence.
    is_padded = re.match(rf"[^{delimiter}]*[{delimiter}] ", record.source)
    for at, key in enumerate(columns[: len(cells) - 1]):
        before = cells[at]
        after = cells[at + 1]
        later = zip(columns[at + 1 :], cells[at + 1 :], strict=False)
        has_ungraded_text = any(cell and column in (None, "trace") for column, cell in later)
        if key not in ("intent", "hint") or not (before and after and has_ungraded_text):
            continue
        continues = bool(_CONTINUES_A_SENTENCE.match(after))
        if f"{before}{delimiter} {after}" in record.source:
            is_one_sentence = continues or not is_padded
        elif f"{before}{delimiter}{after}" in record.source:
            splits_a_number = re.search(r"\b\d{1,3},\d{3}\b", f"{before[-4:]}{delimiter}{after[:4]}")
            is_one_sentence = continues or bool(splits_a_number)
        else:
            continue  # one of them is in quotes
        if is_one_sentence or (key == "hint" and len(cells) > len(columns)):
            return (
                f"'{shorten(after, 100)}' may be the rest of '{shorten(before, 100)}', or a cell of its own:"
                " put quotes around each cell"
            )
    return None


def _unread_requirement(ignored: list[str]) -> str | None:
    for name in ignored:
        if _REQUIREMENT.search(normalized(name)):
            return f"the column '{name}' is not supported: move its text to ExpectedHint"
    return None


def _column(name: str) -> str | None:
    key = normalized(name)
    if key.startswith("expect"):
        return "hint"
    if "trace" in key and "csv" in key:
        return "trace"
    return _COLUMNS.get(key)


def _find_header(text: str, delimiter: str) -> _Header:
    """The first row with the most required columns. It need not be the first row, since a title may come before it."""
    best = _Header(delimiter, 1, [])
    with suppress(UserError):
        for record in _records(text, delimiter, "", strict=False):
            candidate = _Header(delimiter, record.line, record.cells)
            if candidate.required_columns > best.required_columns:
                best = candidate
            if candidate.required_columns == len(_REQUIRED) or record.line > MAX_ROWS:
                break
    return best


def _records(text: str, delimiter: str, file: str, *, strict: bool = True) -> Iterator[_Record]:
    lines = io.StringIO(text).readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield _Record(line, [cell.strip() for cell in cells], "".join(lines[line - 1 : reader.line_num]))
            line = reader.line_num + 1
    except csv.Error as error:
        fix = 'Close every quote, and write a quote inside a cell as ""'
        raise UserError(f"Not valid CSV: {error}", fix, file, line) from None
