"""Escapes file names for the run folder: actions/upload-artifact refuses a whole folder if one name is not allowed."""

import os
import re
from urllib.parse import quote

from mergejudge.core.text import fingerprint

MAX_NAME_BYTES = 255
_REFUSED = '":<>|*?\\\r\n'
_ESCAPE = "%(" + "|".join(f"{ord(char):02X}" for char in f"{_REFUSED}%") + ")"
# Bytes that are not UTF-8 are escaped too, and so is a percent sign that could be mistaken for an escape.
_TO_ESCAPE = re.compile(f"[{re.escape(_REFUSED)}\udc80-\udcff]|(?={_ESCAPE})%")


def stored_path(path: str) -> str:
    return "/".join(map(_stored_name, path.split("/")))


def original_path(stored: str) -> str:
    return re.sub(_ESCAPE, lambda found: chr(int(found[1], 16)), stored)


def _stored_name(name: str) -> str:
    escaped = _TO_ESCAPE.sub(lambda found: quote(os.fsencode(found[0])), name)
    if len(os.fsencode(escaped)) <= MAX_NAME_BYTES:
        return escaped
    return f"{escaped[:40]}-{fingerprint(escaped)[:8]}-{escaped[-16:]}"
