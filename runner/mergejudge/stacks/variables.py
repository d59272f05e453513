"""Variables in a Compose file. Their values come from the repository, and never from the runner."""

import re
from collections.abc import Mapping
from typing import Any

from mergejudge.core.errors import NoResult

_INNERMOST = re.compile(r"\$([A-Za-z_]\w*)|\$\{(\w+)(?:(:?)([-+?])((?:[^{}$]|\{[^{}$]*\})*))?\}")
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export )?([\w.-]+)[ \t]*[=:][ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|(.*))""", re.MULTILINE
)
_DOLLAR = "\0"  # while it must not be read as a variable
MAX_CHARS = 100_000


class Variables:
    def __init__(self, values: Mapping[str, str]) -> None:
        self.values, self.unset = dict(values), set[str]()

    def read(self, text: str) -> dict[str, str]:
        """An env file."""
        found: dict[str, str] = {}
        for name, double, single, bare in _ASSIGNMENT.findall(text):
            written = (
                double.replace("\\n", "\n").replace('\\"', '"').replace("\\$", "$$")
                or re.split(r"\s#", bare)[0].strip()
            )
            found[name] = single or self._fill(written, {**found, **self.values})
        return found

    def fill(self, value: Any) -> Any:
        """Raises NoResult."""
        if isinstance(value, dict):
            return {key: self.fill(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self.fill, value))
        return self._fill(value, self.values) if isinstance(value, str) else value

    def _fill(self, text: str, values: Mapping[str, str]) -> str:
        def one(found: re.Match[str]) -> str:
            name, is_strict, sign, other = found[1] or found[2], found[3], found[4], found[5]
            is_set = bool(values.get(name)) if is_strict else name in values
            if not is_set and sign == "?":
                raise NoResult(f"it needs the variable {name}, and none of the runner's is passed in")
            if not is_set and not sign:
                self.unset.add(f"the variable {name}")
            value = (other if is_set else "") if sign == "+" else values[name] if is_set else other or ""
            return value.replace("$", _DOLLAR)

        text, changes = text.replace("$$", _DOLLAR), 1
        for _ in range(10):  # a default may hold a variable
            if changes:
                text, changes = _INNERMOST.subn(one, text)
            if len(text) > MAX_CHARS:
                raise NoResult(f"a value is longer than {MAX_CHARS:,} characters")
        return text.replace(_DOLLAR, "$")
