"""A scenario's CSV, as spreadsheets save it -> rows that know their line."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mergejudge.domain import UserError
from mergejudge.suites.located import read_text
from mergejudge.suites.surfaces import squeezed

MAX_ROWS = 1_000
_REQUIRED = ("id", "surface", "intent")
_COLUMNS = {
    **{name: name for name in _REQUIRED},
    **dict.fromkeys(("dependson", "depends", "dependencies"), "after"),
    "stepid": "id",
}
_QUOTE_IT = 'Put a cell that holds a comma in quotes, as in "login,seed"'


@dataclass(frozen=True)
class Row:
    line: int
    id: str
    surface: str
    intent: str
    after: str = ""
    hint: str = ""
    trace: str = ""


def read_rows(path: Path, file: str) -> list[Row]:
    text = read_text(path, file)
    delimiter, start, header = max((_header(text, each) for each in ",;\t|"), key=lambda found: _fit(found[2]))
    if missing := [name.title() for name in _REQUIRED if name not in map(_column, header)]:
        raise UserError(f"There is no column {missing[0]}", "The header needs Id, Surface and Intent", file, start)
    columns = list(map(_column, header))
    if twice := next((name for name, key in zip(header, columns, strict=True) if key and columns.count(key) > 1), None):
        raise UserError(f"The column {twice} is given twice", "Join the two", file, start)
    width = max(number for number, name in enumerate(header, 1) if name)
    records = [(line, cells) for line, cells in _records(text, delimiter, file) if line > start and any(cells)]
    if not 0 < len(records) <= MAX_ROWS:
        cause = f"More than {MAX_ROWS:,} steps" if records else "There is no step below the header"
        raise UserError(cause, f"Write 1 to {MAX_ROWS:,}", file, start)
    rows = []
    for line, cells in records:
        fields = {key: cell for key, cell in zip(columns, cells, strict=False) if key}
        if any(cells[width:]):
            raise UserError("This row has more cells than the header", _QUOTE_IT, file, line)
        if empty := [name.title() for name in _REQUIRED if not fields.get(name)]:
            raise UserError(f"This step has no {empty[0]}", "Fill it in, or remove the row", file, line)
        rows.append(Row(line, **fields))
    ids, beside = {row.id for row in rows}, columns.index("after") + 1 if "after" in columns else 0
    for row, (_, cells) in zip(rows, records, strict=True):
        # A number there may well be a count that is expected.
        spilt = "".join(cells[beside : beside + 1]) if row.after and delimiter != "\t" else ""
        if (
            spilt in ids
            and spilt not in (row.id, *re.split(r"\s*[,;]\s*", row.after))
            and (cells[len(header) :] or not spilt.isdecimal())
        ):
            raise UserError(f"DependsOn spills over: '{spilt}' is in the next column", _QUOTE_IT, file, row.line)
    return rows


def _column(name: str) -> str | None:
    key = squeezed(name)
    return "hint" if key.startswith("expect") else "trace" if "trace" in key and "csv" in key else _COLUMNS.get(key)


def _fit(cells: list[str]) -> int:
    return len(set(_REQUIRED).intersection(map(_column, cells)))


def _header(text: str, delimiter: str) -> tuple[str, int, list[str]]:
    """The row that is most like one. A title may stand above it."""
    best = (delimiter, 1, list[str]())
    with suppress(UserError):
        for line, cells in _records(text, delimiter, "", strict=False):
            if _fit(cells) > _fit(best[2]):
                best = (delimiter, line, cells)
            if _fit(cells) == len(_REQUIRED) or line > MAX_ROWS:
                break
    return best


def _records(text: str, delimiter: str, file: str, *, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"Not valid CSV: {error}", 'Close each quote, and write one inside a cell as ""', file, line
        ) from None
