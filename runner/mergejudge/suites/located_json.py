"""JSON whose strings and objects know their line."""

import json
import json.decoder
import json.scanner
import re
from bisect import bisect_right
from pathlib import Path
from typing import Any

from mergejudge.domain import UserError
from mergejudge.text import encodable, plain_key

MAX_BYTES = 10_000_000


class Text(str):
    line: int


class Table(dict[str, Any]):
    """Keys are in lower case, with underscores for spaces and hyphens."""

    line: int


def line_of(value: object) -> int | None:
    return value.line if isinstance(value, Text | Table) else None


def load(path: Path, shown_as: str) -> Any:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"Larger than {MAX_BYTES:,} bytes", "Move long inputs into files", shown_as)
        text = path.read_text(encoding="utf-8-sig")
        return _decoder(text, shown_as).decode(text)
    except UnicodeDecodeError:
        raise UserError("Not UTF-8 text", "Save it as UTF-8", shown_as) from None
    except json.JSONDecodeError as error:
        before = error.doc[: error.pos].rstrip()
        if before.endswith(",") and error.doc[error.pos : error.pos + 1] in ("]", "}"):
            raise UserError("Not valid JSON: a trailing comma", "Remove it", shown_as, before.count("\n") + 1) from None
        cause = f"Not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        raise UserError(cause, "Mend the syntax there", shown_as, error.lineno) from None
    except RecursionError:
        raise UserError("Nested too deeply", "Flatten it", shown_as) from None
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot be read ({error})", "Mend the file", shown_as) from None


def _decoder(text: str, shown_as: str) -> json.JSONDecoder:
    breaks = [found.end() for found in re.finditer("\n", text)]
    internals: Any = json.decoder

    def parse_string(source: str, start: int, strict: bool) -> tuple[Text, int]:
        value, end = internals.scanstring(source, start, strict)
        located = Text(encodable(value))
        located.line = bisect_right(breaks, start) + 1
        return located, end

    def parse_object(place: tuple[str, int], *rest: object) -> tuple[Table, int]:
        pairs, end = internals.JSONObject(place, *rest)
        table = Table()
        table.line = bisect_right(breaks, place[1] - 1) + 1
        for written, value in pairs:
            key = plain_key(encodable(written))
            if key in table and key.isidentifier():  # keys such as "//" are comments
                raise UserError(f"The key '{key}' is given twice", "Join the two", shown_as, table.line)
            table[key] = value
        return table, end

    # Only the scanner written in Python lets us see positions.
    decoder: Any = json.JSONDecoder(object_pairs_hook=list)
    decoder.parse_string, decoder.parse_object = parse_string, parse_object
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return decoder  # type: ignore[no-any-return]
