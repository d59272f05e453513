"""Keeps keys and passed variables out of all that is saved, shown or sent to a model."""

import base64
import json
import re
from collections.abc import Iterable
from enum import Enum
from functools import cache
from typing import Any, Literal, TypeVar, get_args, get_origin
from urllib.parse import quote

from pydantic import BaseModel

SHORTEST = 6  # anything shorter is a switch such as "true", and masking it would garble the work

_OUR_WORDS = {"surface", "code", "codes", "folder", "log", "log_sha256", "run_log_path", "recorded_at", "started_at"}
_UNSEEN = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\0\x08]")

T = TypeVar("T")


class Mask:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        pieces = {piece.strip() for secret in secrets for piece in (secret, *secret.splitlines())}
        forms = {form for piece in pieces if len(piece) >= SHORTEST for form in _forms(piece)}
        self._swaps = [(form, "***") for form in sorted(forms, key=lambda form: (-len(form), form))]

    def __call__(self, value: T) -> T:
        """The same value, with every text in it masked."""
        return self._masked(value) if self._swaps else value

    def reversible(self) -> tuple["Mask", "Mask"]:
        """One that hides each secret behind a number, and one that puts it back."""
        hide, restore = Mask(), Mask()
        hide._swaps = [(form, f"\x1f{number}\x1f") for number, (form, _) in enumerate(self._swaps)]
        restore._swaps = [(mark, form) for form, mark in hide._swaps]
        return hide, restore

    def _masked(self, value: Any) -> Any:
        if isinstance(value, str | bytes) and not isinstance(value, Enum):
            return (
                self._in_text(value)
                if isinstance(value, str)
                else _bytes(self._in_text(value.decode(errors="surrogateescape")))
            )
        if isinstance(value, BaseModel):
            return value.model_copy(
                update={name: self._masked(each) for name, each in value if name in _texts_of(type(value))}
            )
        if isinstance(value, dict):
            return {self._masked(key): self._masked(each) for key, each in value.items()}
        return type(value)(map(self._masked, value)) if isinstance(value, list | frozenset) else value

    def _in_text(self, text: str) -> str:
        for old, new in self._swaps:
            text = text.replace(old, new)
        # A colour code inside a secret hides it only until a report drops the code.
        plain = _UNSEEN.sub("", text)
        return self._in_text(plain) if plain != text and any(old in plain for old, _ in self._swaps) else text


@cache
def _texts_of(model: type[BaseModel]) -> set[str]:
    """Not our own words, on which the verdict rests. A secret may happen to be one of them."""

    def is_fixed(annotation: Any) -> bool:
        return get_origin(annotation) is Literal or any(map(is_fixed, get_args(annotation)))

    return {name for name, field in model.model_fields.items() if not is_fixed(field.annotation)} - _OUR_WORDS


def _forms(secret: str) -> list[str]:
    """As programs print it: plain, in JSON, in a URL, and in base64 up to the part that depends on what follows."""
    raw = _bytes(secret)
    return [secret, json.dumps(secret)[1:-1], quote(raw, safe=""), base64.b64encode(raw[: len(raw) // 3 * 3]).decode()]


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
