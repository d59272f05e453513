"""Keeps keys and passed variables out of all that is saved, shown or sent to a model."""

import base64
import json
from collections.abc import Iterable
from enum import Enum
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import BaseModel

SHORTEST = 6  # anything shorter is a switch such as "true", and masking it would garble the work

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
            for old, new in self._swaps:
                value = value.replace(old, new) if isinstance(value, str) else value.replace(_bytes(old), _bytes(new))
            return value
        if isinstance(value, BaseModel):
            return value.model_copy(update={name: self._masked(each) for name, each in value})
        if isinstance(value, dict):
            return {self._masked(key): self._masked(each) for key, each in value.items()}
        return type(value)(map(self._masked, value)) if isinstance(value, list | frozenset) else value


def _forms(secret: str) -> list[str]:
    """As programs print it: plain, in JSON, in a URL, and in base64 up to the part that depends on what follows."""
    raw = _bytes(secret)
    return [secret, json.dumps(secret)[1:-1], quote(raw, safe=""), base64.b64encode(raw[: len(raw) // 3 * 3]).decode()]


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
