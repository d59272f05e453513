"""One way in which a change weakens the gate, as a gap that shows what was there before and after."""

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
    """`about` is the content that an acceptance is bound to, where that is not the two texts."""
    old, new = before.splitlines(), after.splitlines()
    removed, added = _without(old, new), _without(new, old)
    if not removed and not added:  # only the order changed
        moved = [pair for pair in zip(old, new, strict=True) if pair[0] != pair[1]]
        removed, added = [was for was, _ in moved], [now for _, now in moved]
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
    """Nothing for a file that was only reformatted."""
    before, after = base.text(path), head.text(path)
    same_kind = (path in base) == (path in head)
    if same_kind and before == after:
        return []
    meanings = [_meaning(path, before), _meaning(path, after)]
    if same_kind and meanings[0] == meanings[1]:
        return []
    verb = "changed" if same_kind else "was added" if path in head else "was removed"
    line = next(
        (n for n, (old, new) in enumerate(zip(before.split("\n"), after.split("\n"), strict=False), 1) if old != new), 1
    )
    about = [path in base, path in head, meanings]
    return [weakening(path, f"{what} {verb}", before, after, line=line if path in head else None, about=about)]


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


def _meaning(path: str, text: str) -> str:
    if (data := parse(path, text)) is not None:
        return json.dumps(data, sort_keys=True, default=str)
    if re.search(r"\.[cm]?[jt]s$", path):
        return script_words(path, text)
    return "\n".join(line.rstrip() for line in text.split("\n") if line.strip())


def _yaml(text: str) -> list[list[object]]:
    """As events: an alias stays one word, however much it stands for."""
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
    left, kept = Counter(others), []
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
    return shown + ([f"(and {count(len(lines) - SHOWN_LINES, 'more line')})"] if lines[SHOWN_LINES:] else [])
