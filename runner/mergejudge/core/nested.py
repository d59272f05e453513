"""Helpers for parsed data that may have any shape, and a safe way to parse TOML."""

import re
import tomllib
from typing import Any

MAX_KEY_PARTS = 20  # tomllib's time and memory grow with the square of a dotted key's length

_TOML_STRING_OR_COMMENT = re.compile(
    r'"{3}(?:\\.|"(?!"")|[^\\"])*+"{0,5}|"(?:\\.|[^\\"\n])*+"?|'
    r"'{3}(?:'(?!'')|[^'])*+'{0,5}|'[^'\n]*'?|#[^\n]*",
    re.DOTALL,
)
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+[\w-]++[ \t]*+){{{MAX_KEY_PARTS}}}")


class BadToml(ValueError):
    def __init__(self, cause: str, fix: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.fix = fix
        self.line = line


def parse_toml(text: str) -> dict[str, Any]:
    """Parses untrusted TOML. Raises BadToml."""
    bare = _TOML_STRING_OR_COMMENT.sub(lambda found: "x" + "\n" * found[0].count("\n"), text)
    if long_key := _LONG_KEY.search(bare):
        line = bare.count("\n", 0, long_key.start()) + 1
        raise BadToml(f"A dotted key has more than {MAX_KEY_PARTS} parts", "Flatten it", line)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise BadToml("Nested too deeply", "Flatten it") from None
    except ValueError as error:
        cause, _, place = str(error).partition(" (at ")
        found = re.match(r"line (\d+)", place)
        line = int(found[1]) if found else len(text.splitlines())
        raise BadToml(f"Not valid TOML: {cause}", "Fix the syntax on this line", line) from None


def at(value: Any, *keys: str) -> Any:
    """Follows the keys into nested dicts. Returns None if one is missing."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def items(value: Any) -> list[Any]:
    """Returns the items of a list or the values of a dict. Anything else has none."""
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []
