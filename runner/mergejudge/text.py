"""Small helpers for text that we did not write."""

import hashlib
import json
import re

TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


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
