"""Finds secrets in a text, also when they are escaped, encoded, wrapped or cut short."""

import base64
import html
import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import quote, quote_plus, unquote

from mergejudge.core.text import TERMINAL_CODES

SHORTEST = 6  # a shorter secret appears inside other words by chance, so it counts only as a whole word
_SHORTEST_WORD = 3
_SWITCHES = frozenset({"true", "false", "yes", "off", "none", "null"})  # not secrets: anyone can guess them
_SHORTEST_FRAGMENT = 4  # of a secret that was cut in two

_CODES_AND_LINE_BREAKS = re.compile(rf"{TERMINAL_CODES.pattern}|\n[ \t]*|\\[nr]")
_CUT = re.compile(r"\ufffd?(?:…|\n?\[[\d,]+ bytes left out\]\n?)\ufffd*")  # as shorten and Capture mark it
_WORD_START = r"(?:(?<![^\W_])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_URL_PASSWORD = re.compile(r"://[^:/@\s]*:([^/@\s]+)@")
_SECRET_FIELD = re.compile(r'(?i)"[\w-]*(?:key|secret|token|password|auth)(?:_id)?"\s*:\s*("(?:[^"\\]|\\.)*")')

Span = tuple[int, int]


class Forms:
    def __init__(self, secrets: Iterable[str]) -> None:
        values = {secret.strip() for secret in secrets}
        values = {value for value in values if len(value) >= _SHORTEST_WORD and value.lower() not in _SWITCHES}
        lines = {line.strip() for value in values for line in value.splitlines() if len(line.strip()) >= SHORTEST}
        pieces = values | lines | {part for value in values for part in _secret_parts(value) if len(part) >= SHORTEST}
        written = {form for piece in pieces if len(piece) >= SHORTEST for form in _escaped_forms(piece)}
        encoded = {form for piece in pieces for form in _inside_base64(piece) if len(form) >= SHORTEST}
        self._anywhere = written | encoded
        self._words = {
            form for value in values if len(value) < SHORTEST for form in (*_escaped_forms(value), _base64(value))
        }
        self.every = self._anywhere | self._words
        unbroken = (_CODES_AND_LINE_BREAKS.sub("", form) for form in self._anywhere)
        self._unbroken = {form for form in unbroken if len(form) >= SHORTEST}

    def find(self, text: str, *, words: bool) -> Iterator[Span]:
        """Also finds a secret that a colour code or a line break splits, since a report or a reader would join it."""
        yield from _anywhere(self._anywhere, text)
        unbroken = _CODES_AND_LINE_BREAKS.sub("", text)
        yield from _in_original(text, _CODES_AND_LINE_BREAKS, _anywhere(self._unbroken, unbroken))
        if words and self._words:
            yield from _as_words(self._words, text)
            yield from _in_original(text, TERMINAL_CODES, _as_words(self._words, TERMINAL_CODES.sub("", text)))


def _anywhere(forms: set[str], text: str) -> Iterator[Span]:
    for form in forms:
        at = text.find(form)
        while at >= 0:
            yield at, at + len(form)
            at = text.find(form, at + len(form))
    if "…" in text or " bytes left out]" in text:
        yield from _fragments_at_cuts(forms, text)


def _as_words(forms: set[str], text: str) -> Iterator[Span]:
    for form in forms:
        if form in text:
            yield from (found.span() for found in re.finditer(rf"{_WORD_START}{re.escape(form)}(?![^\W_])", text))


def _fragments_at_cuts(forms: set[str], text: str) -> Iterator[Span]:
    """Finds the start of a secret just before the place where a text was cut, and its end just after."""
    cuts = [found.span() for found in _CUT.finditer(text)]
    for form in forms:
        if form[:_SHORTEST_FRAGMENT] in text or form[-_SHORTEST_FRAGMENT:] in text:
            for start, end in cuts:
                if length := _overlap(text[max(0, start - len(form)) : start], form):
                    yield start - length, start
                if length := _overlap(text[end : end + len(form)][::-1], form[::-1]):
                    yield end, end + length


def _overlap(text: str, form: str) -> int:
    """How much of the form's start the text ends with."""
    at = text.find(form[:_SHORTEST_FRAGMENT])
    while at >= 0 and not form.startswith(text[at:]):
        at = text.find(form[:_SHORTEST_FRAGMENT], at + 1)
    return len(text) - at if at >= 0 else 0


def _in_original(text: str, left_out: re.Pattern[str], spans: Iterable[Span]) -> Iterator[Span]:
    """Maps spans back to the text. They were found in a copy from which the matches of `left_out` were removed."""
    spans = list(spans)
    if not spans:
        return
    places: list[int] = []
    shifts = [0]
    for found in left_out.finditer(text):
        places.append(found.start() - shifts[-1])
        shifts.append(shifts[-1] + len(found[0]))
    for start, end in spans:
        yield start + shifts[bisect_right(places, start)], end + shifts[bisect_right(places, end - 1)]


def _escaped_forms(secret: str) -> set[str]:
    """The secret itself, and as it is written in JSON, in a URL and in HTML."""
    in_json = json.dumps(secret)[1:-1]
    raw = secret.encode(errors="surrogateescape")
    in_urls = {quote(raw, safe=""), quote(raw), quote_plus(raw)}
    return {
        secret,
        in_json,
        in_json.replace("/", "\\/"),
        *in_urls,
        html.escape(secret),
        html.escape(secret, quote=False),
    }


def _secret_parts(value: str) -> Iterator[str]:
    """A URL's password, and the secret fields of a JSON credential. Programs may print these by themselves."""
    for password in _URL_PASSWORD.findall(value):
        yield from (password, unquote(password))
    for written in _SECRET_FIELD.findall(value):
        with suppress(ValueError):
            field = json.loads(written)
            yield from (field, *map(str.strip, field.splitlines()))


def _base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="surrogateescape")).decode().rstrip("=")


def _inside_base64(secret: str) -> Iterator[str]:
    """At each of the three alignments, the characters that depend on the secret alone."""
    for offset, mixed in enumerate((0, 2, 3)):  # this many characters also depend on the preceding bytes
        shifted = " " * offset + secret
        form = _base64(shifted)[mixed : len(shifted.encode(errors="surrogateescape")) * 8 // 6]
        yield from (form, form.replace("+", "-").replace("/", "_"), quote(form, safe=""))
