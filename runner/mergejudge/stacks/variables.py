"""Fills in the variables of a Compose file. Their values come from the repository, never from the runner."""

import re
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from mergejudge.core.errors import NoResult
from mergejudge.stacks.env_file import assignments

MAX_CHARS = 100_000
MAX_NESTING = 10  # of variables inside defaults

# $NAME, ${NAME}, or a form such as ${NAME:-word} whose word has no further variable in it.
_INNERMOST = re.compile(
    r"\$(?P<bare>[A-Za-z_]\w*)"
    r"|\$\{(?P<name>\w+)(?:(?P<colon>:?)(?P<operator>[-+?])(?P<word>(?:[^{}$]|\{[^{}$]*\})*))?\}"
)
_DOLLAR = "\0"  # stands for a dollar sign that must not start a variable


class Variables:
    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = dict(values)
        self.unset: set[str] = set()  # describes each variable that was used without a value or a default

    def read(self, text: str, file: str) -> dict[str, str]:
        """Returns the variables of an env file. A value may use those above it. Raises NoResult."""
        found: dict[str, str] = {}
        for name, value in assignments(text, file):
            found[name] = self._fill(value, ChainMap(self.values, found))
        return found

    def fill(self, value: Any) -> Any:
        """Fills in every string inside the value. Raises NoResult."""
        if isinstance(value, dict):
            return {key: self.fill(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self.fill, value))
        return self._fill(value, self.values) if isinstance(value, str) else value

    def _fill(self, text: str, values: Mapping[str, str]) -> str:
        text = text.replace("$$", _DOLLAR)
        for _ in range(MAX_NESTING):
            text, changes = _INNERMOST.subn(lambda use: self._value_of(use, values).replace("$", _DOLLAR), text)
            if len(text) > MAX_CHARS:
                raise NoResult(f"a value is longer than {MAX_CHARS:,} characters")
            if not changes:
                break
        return text.replace(_DOLLAR, "$")

    def _value_of(self, use: re.Match[str], values: Mapping[str, str]) -> str:
        name = use["bare"] or use["name"]
        is_set = bool(values.get(name)) if use["colon"] else name in values
        if use["operator"] == "+":
            return use["word"] if is_set else ""
        if is_set:
            return values[name]
        if use["operator"] == "-":
            return use["word"]
        if use["operator"] == "?":
            raise NoResult(f"it needs the variable {name}: set it in a committed .env file, as the job's are not used")
        self.unset.add(f"the variable {name}")
        return ""
