"""The front matter of a SKILL.md."""

import re
from contextlib import suppress

from mergejudge.domain import UserError
from mergejudge.suites.located import Table, parse_yaml
from mergejudge.text import plain_key


def read_header(instructions: str) -> dict[str, str]:
    """A list is given as its words."""
    header = found[1] if (found := re.match(r"\s*---[ \t]*\n(.*?)\n---", instructions, re.DOTALL)) else ""
    with suppress(UserError):
        if isinstance(table := parse_yaml(header, ""), Table):
            return {
                key: " ".join(map(str, value)) if isinstance(value, list) else str(value or "")
                for key, value in table.plain().items()
            }
    # Many are not quite YAML, and agents read them all the same.
    fields = re.findall(r"^([\w-]+):[ \t>|-]*(.*(?:\n[ \t-].*)*)", header, re.MULTILINE)
    return {plain_key(key): " ".join(value.split()).strip("'\"") for key, value in fields}
