"""A suite's rows."""

import json
import re
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mergejudge.core.config import SuiteConfig
from mergejudge.core.documents import is_blank, truth, written
from mergejudge.core.documents.values import Null, Text
from mergejudge.core.errors import UserError
from mergejudge.core.text import fingerprint
from mergejudge.repo.tree import Tree
from mergejudge.suites.placeholders import columns_in
from mergejudge.suites.tables import Record, plain, read_records

MAX_ROWS = 50_000
MESSAGES = "messages"
_YAML_VALUE = re.compile(r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?", re.IGNORECASE)
_ROLES = ("system", "developer", "user", "assistant")


@dataclass(frozen=True, eq=False, slots=True)
class Row:
    id: str
    line: int
    values: dict[str, Any]  # by the plain spelling of the column's name
    tags: list[str]
    is_critical: bool

    def text(self, column: str) -> str:
        value = self.values.get(plain(column))
        if isinstance(value, dict | list):
            return json.dumps(_plain_data(value), ensure_ascii=False)
        return "" if value is None or isinstance(value, Null) else written(value)

    def items(self, column: str) -> list[str]:
        """A list, also as JSON in a cell, or else the texts between commas."""
        value = self.values.get(plain(column))
        if isinstance(value, str) and value.startswith("["):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        items = map(written, value) if isinstance(value, list) else self.text(column).split(",")
        return list(filter(None, map(str.strip, items)))

    @property
    def data(self) -> dict[str, Any]:
        return {name: _plain_data(value) for name, value in self.values.items()}

    def given(self, suite: SuiteConfig) -> dict[str, Any]:
        """What the application gets, under the names that the suite gives the columns."""
        columns = [*suite.input, *([MESSAGES] if self.values.get(MESSAGES) else [])]
        return {name: _plain_data(self.values.get(plain(name))) for name in columns}

    def key(self, suite: SuiteConfig) -> str:
        """The same for a row with the same input, wherever it stands."""
        return fingerprint({plain(name): value for name, value in self.given(suite).items()})

    def is_held_out(self, suite: SuiteConfig) -> bool:
        """Repair never sees this half of the rows."""
        return zlib.crc32(self.key(suite).encode()) % 2 == 1


def read_rows(suite: SuiteConfig, tree: Tree) -> list[Row]:
    """Raises UserError."""
    file = suite.data
    real = tree.real(file)
    if real is None or real not in tree:
        raise UserError("The suite's dataset does not exist, or git ignores it", "Check the key data", file)
    records = read_records(tree.root / real, file, [*(suite.input or [MESSAGES]), *columns_in(suite.assertions)])
    if len(records) > MAX_ROWS:
        raise UserError(f"More than {MAX_ROWS:,} rows", "Split the dataset into several suites", file)
    ids = [written(record.values.get("id", "")).strip() for record in records]
    has_ids = all(ids) and max(Counter(ids).values()) == 1
    return [_row(ids[n] if has_ids else str(n + 1), record, file) for n, record in enumerate(records)]


def _row(id_: str, record: Record, file: str) -> Row:
    values = record.values
    critical = values.get("critical")
    is_critical = False if is_blank(critical) else str(critical).lower() in ("x", "y") or truth(critical)
    if is_critical is None and str(critical).lower() != "n":
        raise UserError("'critical' is neither true nor false", "Write yes or no, or nothing", file, record.line)
    if not is_blank(values.get(MESSAGES)):
        values = values | {MESSAGES: _messages(values[MESSAGES], file, record.line)}
    tags = values.get("tags", values.get("tag"))
    names = tags if isinstance(tags, list) else [] if is_blank(tags) else re.split("[,;]", written(tags))
    stripped = (written(name).strip() for name in names)
    return Row(id_, record.line, values, list(dict.fromkeys(filter(None, stripped))), bool(is_critical))


def _messages(value: Any, file: str, line: int) -> list[dict[str, str]]:
    try:
        turns = json.loads(value) if isinstance(value, str) else value
        messages = [{"role": turn["role"].strip().lower(), "content": turn["content"].strip()} for turn in turns]
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        messages = []
    if not messages or any(each["role"] not in _ROLES for each in messages):
        fix = 'Write a list such as [{"role": "user", "content": "Hello"}]'
        raise UserError("'messages' is not a conversation", fix, file, line)
    if messages[-1]["role"] != "user":
        raise UserError("The conversation does not end with the user", "Move the answer to its own column", file, line)
    return messages


def _plain_data(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain_data(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_plain_data, value))
    if isinstance(value, Text) and value.is_plain and _YAML_VALUE.fullmatch(value):
        return json.loads(value.lower())
    return None if isinstance(value, Null) else value
