"""Small helpers for text that we did not write."""

import hashlib
import json
import re
import unicodedata

TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([0B])")  # and links
_LINE_ENDS = re.compile(r"\r\n?|[\v\f\x85\u2028\u2029]")
_ZERO_WIDTH = re.compile(r"[\u00ad\u200b\u200e\u200f\u2060\ufeff]")

# What typesetting makes of the characters on a keyboard.
LOOK_ALIKES = {
    "'": "\u2018\u2019\u201a\u02bc",
    '"': "\u201c\u201d\u201e",
    "-": "\u2010\u2011\u2012\u2013\u2212",
    " ": "\u00a0\u2002\u2003\u2007\u2008\u2009\u200a\u202f\u3000",
}

_SIGNATURES = {
    b"\x89PNG\r\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    **dict.fromkeys((b"GIF87a", b"GIF89a"), "image/gif"),
    b"%PDF-": "application/pdf",
}


def encodable(text: str) -> str:
    """JSON escapes and file names can hold lone surrogates, which no UTF-8 writer accepts."""
    return text.encode(errors="replace").decode()


def as_text(content: bytes) -> str | None:
    """The content as text, or None for a binary file."""
    return None if b"\0" in content else content.decode("utf-8-sig", errors="replace")


def media_type(content: bytes) -> str | None:
    """That of a picture or a PDF."""
    if content[:4] + content[8:12] == b"RIFFWEBP":
        return "image/webp"
    return next((kind for signature, kind in _SIGNATURES.items() if content.startswith(signature)), None)


def printable(text: str) -> str:
    return TERMINAL_CODES.sub("", encodable(text))


def without_colours(text: str) -> str:
    return _COLOURS.sub("", text)


def readable(text: str) -> str:
    """As a person sees it: with one kind of line ending, one Unicode form, and nothing invisible."""
    lines = _LINE_ENDS.sub("\n", without_colours(text))
    return unicodedata.normalize("NFC", _ZERO_WIDTH.sub("", printable(lines)))


def one_line(text: str, limit: int = 2000) -> str:
    return shorten(" ".join(printable(text).split()), limit)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def code_fence(text: str) -> str:
    """Longer than any run of backticks in the text, so that the text cannot close it."""
    return "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])


def plain_key(written: str) -> str:
    """In lower case, with underscores for spaces and hyphens."""
    return re.sub(r"[ -]", "_", written.strip().lower())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: list[str], most: int = 3) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def fingerprint(value: object) -> str:
    """128 bits of a JSON value: too many to find a second value that has the same."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
