"""Reads a dataset's file into records: a table as a spreadsheet saves it, or a list of objects."""

import csv
import difflib
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from mergejudge.core.documents import is_blank, line_of, load, loss_in, read_text
from mergejudge.core.documents.limits import MAX_BYTES
from mergejudge.core.errors import UserError
from mergejudge.core.text import some

MAX_ROWS_ABOVE_THE_HEADER = 20
_DELIMITERS = ",;\t|"


class Record(NamedTuple):
    line: int
    values: dict[str, Any]  # by the plain spelling of the column's name


def plain(column: str) -> str:
    return re.sub(r"[\s_-]+", "_", column.strip().casefold())


def read_records(path: Path, file: str, needed: Collection[str]) -> list[Record]:
    """Each has at least one value. Raises UserError, also if a `needed` column is missing."""
    if file.lower().endswith((".csv", ".tsv")):
        records = _from_table(read_text(path, file), file, needed)
    elif file.lower().endswith((".json", ".jsonl", ".yaml", ".yml")):
        records = _from_objects(load(path, file) if read_text(path, file).strip() else [], file, needed)
    else:
        raise UserError("A dataset is a CSV, TSV, JSON, JSON Lines or YAML file", "Save it as one of those", file)
    if not records:
        raise UserError("The dataset has no rows", "Add a row for each example", file)
    return records


def _from_table(text: str, file: str, needed: Collection[str]) -> list[Record]:
    wanted = set(map(plain, needed))
    headers = ((each, *row) for each in _DELIMITERS for row in _first_rows(text, each))
    best = max(headers, key=lambda each: (len(wanted & set(map(plain, each[2]))), -each[1], len(each[2])), default=None)
    if best is None:
        return []
    delimiter, header_line, header = best
    _require_columns(needed, header, file, header_line)
    names = list(map(plain, header))
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise UserError(f"The column {twice} is given twice", "Rename one of them", file, header_line)
    width = max(number for number, name in enumerate(names, 1) if name)
    last_needed = max(map(names.index, wanted))
    records = []
    for line, cells in _rows(text, delimiter, file):
        if line > header_line and any(cells[width:]):
            fix = f"Put quotes around a cell that contains {delimiter!r}"
            raise UserError("This row has more cells than the header", fix, file, line)
        if line > header_line and len(cells) <= last_needed:
            raise UserError("This row has fewer cells than the header", "Complete it, or remove it", file, line)
        if delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
            fix = 'Put the cell in quotes, and write each quote in it as ""'
            raise UserError("A cell starts with a quote, which takes in the next rows", fix, file, line)
        if line > header_line:
            records.append(Record(line, dict(zip(names, cells + [""] * (width - len(cells)), strict=False))))
    return records


def _first_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    with suppress(UserError):
        yield from islice(_rows(text, delimiter, "", strict=False), MAX_ROWS_ABOVE_THE_HEADER)


def _rows(text: str, delimiter: str, file: str, *, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Those that are not empty, each with its first line."""
    csv.field_size_limit(MAX_BYTES)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        fix = 'Close every quote, and write a quote inside a cell as ""'
        raise UserError(f"Not valid CSV: {error}", fix, file, line) from None


def _from_objects(document: Any, file: str, needed: Collection[str]) -> list[Record]:
    if isinstance(document, dict):  # the only row, or an object around the list of rows
        lists = [value for value in document.values() if isinstance(value, list)]
        is_a_row = set(map(plain, needed)) <= set(map(plain, document))
        document = lists[0] if len(lists) == 1 and not is_a_row else [document]
    if not isinstance(document, list):
        raise UserError("The dataset is not a list of rows", "Write one object for each row", file, 1)
    records = []
    for number, row in enumerate(document, 1):
        line = line_of(row) or number
        if is_blank(row):
            continue
        if not isinstance(row, dict):
            raise UserError("This row is not an object", "Write its values by the names of the columns", file, line)
        if loss := loss_in(row):
            raise UserError(f"A value may be cut short: {loss}", "Put quotes around it", file, line)
        _require_columns(needed, list(row), file, line)
        records.append(Record(line, {plain(key): value for key, value in row.items()}))
    return records


def _require_columns(needed: Collection[str], columns: list[str], file: str, line: int) -> None:
    present = set(map(plain, columns))
    for name in needed:
        if plain(name) not in present:
            close = difflib.get_close_matches(name, columns, n=1)
            fix = f"Did you mean '{close[0]}'? If so, correct the suite" if close else f"It has {some(columns, 10)}"
            raise UserError(f"There is no column '{name}'", fix, file, line)
