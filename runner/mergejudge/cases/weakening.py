"""Builds the gap that reports a change which weakens the gate, with the lines from before and after it."""

import ast
import json
import os.path
import re
from collections import Counter
from collections.abc import Callable
from configparser import ConfigParser, Error
from typing import Any

import yaml

from mergejudge.core.nested import parse_toml
from mergejudge.core.text import count, encodable, fingerprint, shorten
from mergejudge.repo.declared.javascript import script_words
from mergejudge.repo.tree import Tree
from mergejudge.results.manifest import RUBRIC_CHANGED, Gap

SHOWN_LINES = 20
SHOWN_CHARS = 400
MAX_PARSED_CHARS = 1_000_000


def weakening(file: str, what: str, before: str, after: str, *, line: int | None = None, about: object = None) -> Gap:
    """A maintainer's acceptance is bound to `about`, or else to the two texts. It is never bound to `what`."""
    old = before.splitlines()
    new = after.splitlines()
    removed = _without(old, new)
    added = _without(new, old)
    if not removed and not added:  # only the order changed
        moved = [(was, now) for was, now in zip(old, new, strict=True) if was != now]
        removed = [was for was, _ in moved]
        added = [now for _, now in moved]
    return Gap(
        code=RUBRIC_CHANGED,
        reason=encodable(what),
        file=encodable(file),
        line=line,
        before=_shown(removed, added),
        after=_shown(added, removed),
        fingerprint=fingerprint([file, [before, after] if about is None else about]),
    )


def file_change(base: Tree, head: Tree, path: str, what: str) -> list[Gap]:
    """One gap if the file was added, removed or changed. Reformatting is no change. `what` names the file."""
    before = base.text(path)
    after = head.text(path)
    is_added_or_removed = (path in base) != (path in head)
    if not is_added_or_removed and before == after:
        return []
    meanings = [_meaning(path, before), _meaning(path, after)]
    if is_added_or_removed:
        verb = "was added" if path in head else "was removed"
    elif meanings[0] != meanings[1]:
        verb = "changed"
    else:
        return []
    line = _first_different_line(before, after) if path in head else None
    about = [path in base, path in head, meanings]
    return [weakening(path, f"{what} {verb}", before, after, line=line, about=about)]


def parse(path: str, text: str) -> Any:
    """The data in a file of settings, or None."""
    parser = _PARSERS.get(path.rpartition(".")[2])
    try:
        return parser(text) if parser and len(text) <= MAX_PARSED_CHARS else None
    except (ValueError, SyntaxError, RecursionError, MemoryError, Error, yaml.YAMLError):
        return None


def as_lines(value: Any, key: str = "") -> str:
    """Nested settings as one `key = value` a line, so that a difference names its key."""
    if isinstance(value, dict):
        return "".join(as_lines(value[name], f"{key}.{name}" if key else name) for name in sorted(value))
    return "" if value is None else f"{key} = {json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)}\n"


def _first_different_line(before: str, after: str) -> int:
    pairs = zip(before.split("\n"), after.split("\n"), strict=False)
    return next((number for number, (old, new) in enumerate(pairs, 1) if old != new), 1)


def _meaning(path: str, text: str) -> str:
    """The file's content without its formatting."""
    if (data := parse(path, text)) is not None:
        return json.dumps(data, sort_keys=True, default=str)
    if re.search(r"\.[cm]?[jt]s$", path):
        return script_words(path, text)
    return "\n".join(line.rstrip() for line in text.split("\n") if line.strip())


def _yaml(text: str) -> list[list[object]]:
    """Returns the parser's events, which leave aliases unexpanded: a small file could expand to a huge value."""
    events = yaml.parse(text, Loader=yaml.BaseLoader)
    return [[type(event).__name__, *(getattr(event, name, None) for name in ("anchor", "value"))] for event in events]


def _ini(text: str) -> dict[str, Any]:
    parser = ConfigParser(interpolation=None)
    parser.read_string(text)
    return {name: {key: value.split() for key, value in parser[name].items()} for name in parser.sections()}


_PARSERS: dict[str, Callable[[str], Any]] = {
    "json": json.loads,
    "toml": parse_toml,
    "py": lambda text: ast.unparse(ast.parse(text)),
    **dict.fromkeys(("yml", "yaml"), _yaml),
    **dict.fromkeys(("ini", "cfg"), _ini),
}


def _without(lines: list[str], others: list[str]) -> list[str]:
    left = Counter(others)
    kept = []
    for line in lines:
        left[line] -= 1
        if left[line] < 0:
            kept.append(line)
    return kept


def _shown(lines: list[str], others: list[str]) -> list[str]:
    """A long line is shown from just before the place where it differs."""
    shown = []
    for line in lines[:SHOWN_LINES]:
        shared = max((len(os.path.commonprefix([line, other])) for other in others[:SHOWN_LINES]), default=0)  # noqa: RUF071
        start = shared - SHOWN_CHARS // 4 if len(line) > SHOWN_CHARS and shared > SHOWN_CHARS // 2 else 0
        shown.append(shorten(encodable(f"…{line[start:]}" if start else line), SHOWN_CHARS))
    if len(lines) > SHOWN_LINES:
        shown.append(f"(and {count(len(lines) - SHOWN_LINES, 'more line')})")
    return shown
