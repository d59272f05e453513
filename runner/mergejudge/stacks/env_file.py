"""Reads a .env file the way Compose does. python-dotenv parses it, and this module makes up for where they differ.

Only dotenv's parser is used, because its other functions fill in variables from this process's environment.
"""

import io
import re
from collections.abc import Iterator

from mergejudge.core.errors import NoResult

MAX_BLANKS = 1_000  # in a row: dotenv's time grows with the square of this number

# Compose also accepts "NAME: value", and reads two backslashes differently. Markers hide both from dotenv.
# They are lone surrogates, which no decoded file contains.
_HAD_COLON = "\ud800"
_TWO_BACKSLASHES = "\ud801"
_NAME_AND_COLON = re.compile(r"^([ \t]*+(?:export[ \t]+)?)([\w.-]++[ \t]*+):", re.MULTILINE)
_MARKED_NAME = re.compile(f"{_HAD_COLON}([^=]*)=")
_TOO_MANY_BLANKS = re.compile(rf"(?<![^\S\n])[^\S\n]{{{MAX_BLANKS + 1}}}")


def assignments(text: str, file: str) -> Iterator[tuple[str, str]]:
    """Yields each name and its value, in which $ starts a variable and $$ is a dollar sign. Raises NoResult."""
    from dotenv.parser import parse_stream

    if "\0" in text:
        raise NoResult(f"{file} is not UTF-8 text: save it as UTF-8")
    if _TOO_MANY_BLANKS.search(text):
        raise NoResult(f"{file} has more than {MAX_BLANKS:,} spaces in a row")
    marked = _NAME_AND_COLON.sub(rf"\1{_HAD_COLON}\2=", text).replace("\\\\", _TWO_BACKSLASHES)
    for binding in parse_stream(io.StringIO(marked)):
        source = binding.original.string
        line = binding.original.line + source.count("\n", 0, len(source) - len(source.lstrip()))
        if binding.error:
            raise NoResult(f"line {line} of {file} is not NAME=value: check its name and its quotes")
        if binding.key is None or binding.value is None:
            continue
        if "\ufffd" in binding.key + binding.value:
            raise NoResult(f"line {line} of {file} is not UTF-8 text: save the file as UTF-8")
        quote = source.partition("=")[2].lstrip()[:1]
        yield binding.key.removeprefix(_HAD_COLON), _compose_value(binding.value, quote)


def _compose_value(value: str, quote: str) -> str:
    value = _MARKED_NAME.sub(r"\1:", value)
    if quote == '"':
        return value.replace("\\$", "$$").replace(_TWO_BACKSLASHES, "\\")
    if quote == "'":
        value = value.replace("$", "$$")
    return value.replace(_TWO_BACKSLASHES, "\\\\")
