"""A scenario's CSV, as spreadsheets save it -> rows that know their line."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mergejudge.core.documents import read_text
from mergejudge.core.errors import UserError
from mergejudge.core.text import shorten
from mergejudge.scenarios.surfaces import squeezed

MAX_ROWS = 1_000
_REQUIRED = ("id", "surface", "intent")
_COLUMNS = {
    **{name: name for name in _REQUIRED},
    **dict.fromkeys(("dependson", "depends", "dependencies"), "after"),
    "stepid": "id",
}
_QUOTE_IT = 'Put a cell that holds a comma in quotes, as in "login,seed"'
_REQUIREMENT = re.compile(
    r"assert|expect|must|should|forbid|criteri|accept|verif|validat|check(?!ed)|postcondition|^then$"
)
_GOES_ON = re.compile(r"(and|but|or|nor|not?|then|with|without|so|which|while|plus|except|unless)\b")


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
    gap: str | None = None  # why that text may be part of what is expected


class _Record(NamedTuple):
    line: int
    cells: list[str]
    source: str  # as it stands in the file


def read_rows(path: Path, file: str) -> list[Row]:
    text = read_text(path, file)
    delimiter, start, header = max((_header(text, each) for each in ",;\t|"), key=lambda found: _fit(found[2]))
    if missing := [name.title() for name in _REQUIRED if name not in map(_column, header)]:
        raise UserError(f"There is no column {missing[0]}", "The header needs Id, Surface and Intent", file, start)
    columns = list(map(_column, header))
    if twice := next((name for name, key in zip(header, columns, strict=True) if key and columns.count(key) > 1), None):
        raise UserError(f"The column {twice} is given twice", "Join the two", file, start)
    width = max(number for number, name in enumerate(header, 1) if name)
    records = [each for each in _records(text, delimiter, file) if each.line > start and any(each.cells)]
    if not 0 < len(records) <= MAX_ROWS:
        cause = f"More than {MAX_ROWS:,} steps" if records else "There is no step below the header"
        raise UserError(cause, f"Write 1 to {MAX_ROWS:,}", file, start)
    rows = []
    for record in records:
        line, cells, _ = record
        fields = {key: cell for key, cell in zip(columns, cells, strict=False) if key}
        if any(cells[width:]):
            raise UserError("This row has more cells than the header", _QUOTE_IT, file, line)
        if empty := [name.title() for name in _REQUIRED if not fields.get(name)]:
            raise UserError(f"This step has no {empty[0]}", "Fill it in, or remove the row", file, line)
        named = zip(header, columns, cells, strict=False)
        ignored = tuple(name or f"number {n}" for n, (name, key, cell) in enumerate(named, 1) if cell and not key)
        rows.append(Row(line, **fields, ignored=ignored, gap=_spill(record, columns, delimiter) or _unread(ignored)))
    ids, beside = {row.id for row in rows}, columns.index("after") + 1 if "after" in columns else 0
    for row, (_, cells, _) in zip(rows, records, strict=True):
        # A number there may well be a count that is expected.
        spilt = "".join(cells[beside : beside + 1]) if row.after and delimiter != "\t" else ""
        if (
            spilt in ids
            and spilt not in (row.id, *re.split(r"\s*[,;]\s*", row.after))
            and (cells[len(header) :] or not spilt.isdecimal())
        ):
            raise UserError(f"DependsOn spills over: '{spilt}' is in the next column", _QUOTE_IT, file, row.line)
    return rows


def _spill(record: _Record, columns: list[str | None], delimiter: str) -> str | None:
    """An unquoted comma in a sentence pushes the rest of the row to the right, out of the columns that are graded."""
    cells = record.cells
    is_padded = re.match(rf"[^{delimiter}]*[{delimiter}] ", record.source)  # then a space after a comma shows nothing
    for at, key in enumerate(columns[: len(cells) - 1] if delimiter != "\t" else ()):
        before, after = cells[at : at + 2]
        later = zip(columns[at + 1 :], cells[at + 1 :], strict=False)
        is_lost = any(cell and column in (None, "trace") for column, cell in later)
        if key not in ("intent", "hint") or not (before and after and is_lost):
            continue
        if f"{before}{delimiter} {after}" in record.source:
            is_one_sentence = not is_padded or bool(_GOES_ON.match(after))
        elif f"{before}{delimiter}{after}" in record.source:
            is_one_sentence = bool(
                _GOES_ON.match(after) or re.search(r"\b\d{1,3},\d{3}\b", f"{before[-4:]}{delimiter}{after[:4]}")
            )
        else:
            continue  # one of them is in quotes
        if is_one_sentence or (key == "hint" and len(cells) > len(columns)):
            return (
                f"'{shorten(after, 100)}' may be the rest of '{shorten(before, 100)}', or a cell of its own:"
                " put the whole of each cell in quotes"
            )
    return None


def _unread(ignored: tuple[str, ...]) -> str | None:
    name = next((name for name in ignored if _REQUIREMENT.search(squeezed(name))), None)
    return name and f"the column '{name}' is not supported: move what it asks to ExpectedHint"


def _column(name: str) -> str | None:
    key = squeezed(name)
    return "hint" if key.startswith("expect") else "trace" if "trace" in key and "csv" in key else _COLUMNS.get(key)


def _fit(cells: list[str]) -> int:
    return len(set(_REQUIRED).intersection(map(_column, cells)))


def _header(text: str, delimiter: str) -> tuple[str, int, list[str]]:
    """The row that is most like one. A title may stand above it."""
    best = (delimiter, 1, list[str]())
    with suppress(UserError):
        for line, cells, _ in _records(text, delimiter, "", strict=False):
            if _fit(cells) > _fit(best[2]):
                best = (delimiter, line, cells)
            if _fit(cells) == len(_REQUIRED) or line > MAX_ROWS:
                break
    return best


def _records(text: str, delimiter: str, file: str, *, strict: bool = True) -> Iterator[_Record]:
    lines = io.StringIO(text).readlines()
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            yield _Record(line, [cell.strip() for cell in cells], "".join(lines[line - 1 : reader.line_num]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"Not valid CSV: {error}", 'Close each quote, and write one inside a cell as ""', file, line
        ) from None
