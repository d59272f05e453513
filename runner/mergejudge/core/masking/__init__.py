"""Masks API keys and --pass-env values in everything that is saved, shown or sent to a model."""

import re
from collections.abc import Callable, Iterable
from enum import Enum
from functools import cache, cached_property
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel

from mergejudge.core.masking.forms import SHORTEST, Forms
from mergejudge.core.masking.packed import Unpacker, Unsearchable, is_plain_text

WITHHELD = b"\0withheld\0"  # replaces a file that cannot be masked; the NULs mark it as binary

_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]{0,11}")
_FIXED_FIELDS = {"surface", "code", "codes", "folder", "log", "log_sha256", "run_log_path", "recorded_at", "started_at"}
# Fields that hold names or structure. A short secret such as "user" appears in them only by chance.
_NAME_FIELDS = {
    *("id", "planned", "whole", "step", "after", "blocked_by", "subjects", "affected", "unaffected", "own_checks"),
    *("skill", "agent_label", "file", "prefix", "places", "head_lines", "plan", "fixed", "tools", "loaded", "model"),
    *("outcome", "votes", "kind", "status", "verdict", "stop_reason"),
    # In a request to a model:
    *("type", "role", "name", "tool_choice", "tool_use_id", "call_id", "tool_call_id"),
    *("media_type", "image_url", "file_data"),
    *("source", "thinking", "signature", "encrypted_content", "reasoning", "output_config", "cache_control"),
}

T = TypeVar("T")
_Change = Callable[[Any, bool], Any]  # takes a string or a file's content, and whether it is a name


class Mask:
    def __init__(self, keys: Iterable[str] = (), passed: Iterable[str] = ()) -> None:
        """Only `passed` values reach a sandbox. A short key is ignored, as a dummy for an endpoint that needs none."""
        self._keys = [key for key in keys if len(key.strip()) >= SHORTEST]
        self._passed = list(passed)
        self._forms = Forms([*self._keys, *self._passed])
        self._agents_know_a_secret = bool(Forms(self._passed).every)

    def __call__(self, value: T) -> T:
        """Returns the value with every string in it masked. A file that cannot be masked becomes WITHHELD."""
        return _changed(value, self._masked) if self._forms.every else value

    @cached_property
    def for_an_agent(self) -> "Mask":
        """A mask that skips keys that are plain words. An agent has no key, so it uses such a word only by chance."""
        return Mask((key for key in self._keys if not _PLAIN_WORD.fullmatch(key.strip())), self._passed)

    def except_words(self, text: str) -> str:
        """Masks a model's reply, except for short secrets: it saw none, and one may be a word of its JSON answer."""
        return self._in_text(text, words=False)

    def withholds(self, content: bytes) -> bool:
        """Whether a file cannot be masked in place, and holds a secret or may hold one."""
        if not self._forms.every or is_plain_text(content):
            return False
        try:
            return any(any(self._forms.find(text, words=is_prose)) for text, is_prose in Unpacker().texts(content))
        except Unsearchable:
            return self._agents_know_a_secret

    def _masked(self, value: str | bytes, is_a_name: bool) -> str | bytes:
        if isinstance(value, str):
            return self._in_text(value, words=not is_a_name)
        if is_plain_text(value):
            return self._in_text(value.decode(errors="surrogateescape"), words=True).encode(errors="surrogateescape")
        return WITHHELD if self.withholds(value) else value

    def _in_text(self, text: str, *, words: bool) -> str:
        pieces = []
        done = 0
        for start, end in sorted(self._forms.find(text, words=words)):
            if start >= done:
                pieces += [text[done:start], "***"]
            done = max(done, end)
        return "".join([*pieces, text[done:]])


class Placeholders:
    """Replaces secrets with numbered placeholders, and restores them. An unknown placeholder stays as it is."""

    def __init__(self, secrets: Iterable[str]) -> None:
        forms = sorted(Forms(secrets).every, key=lambda form: (-len(form), form))
        self._marks = {form: f"\x1f{number}\x1f" for number, form in enumerate(forms)}

    def hide(self, value: T) -> T:
        return _swapped(value, self._marks)

    def restore(self, value: T) -> T:
        return _swapped(value, {mark: form for form, mark in self._marks.items()})


def _swapped(value: T, swaps: dict[str, str]) -> T:
    def swap(text: str | bytes, _: bool) -> str | bytes:
        if isinstance(text, str):
            present = [re.escape(old) for old in swaps if old in text]
            return re.sub("|".join(present), lambda found: swaps[found[0]], text) if present else text
        if not is_plain_text(text):
            return text
        return str(swap(text.decode(errors="surrogateescape"), False)).encode(errors="surrogateescape")

    return _changed(value, swap) if swaps else value


def _changed(value: Any, change: _Change, is_a_name: bool = False, is_a_field: bool = False) -> Any:
    """Applies the change to every string and file inside the value.

    A dict that is a field of a pydantic model has data as its keys, such as file names. In any other dict, the keys
    are field names.
    """
    if isinstance(value, str | bytes) and not isinstance(value, Enum):
        return change(value, is_a_name)
    if isinstance(value, BaseModel):
        texts = {name: each for name, each in value if name in _fields_to_mask(type(value))}
        changed = {name: _changed(each, change, name in _NAME_FIELDS, True) for name, each in texts.items()}
        return value.model_copy(update=changed)
    if isinstance(value, dict) and is_a_field:
        return {_changed(key, change, is_a_name): _changed(each, change, is_a_name) for key, each in value.items()}
    if isinstance(value, dict):
        return {
            _changed(key, change, True): _changed(each, change, is_a_name or key in _NAME_FIELDS)
            for key, each in value.items()
        }
    if isinstance(value, list | frozenset):
        return type(value)(_changed(each, change, is_a_name) for each in value)
    return value


@cache
def _fields_to_mask(model: type[BaseModel]) -> set[str]:
    """The fields to mask. Fixed values are left alone: the verdict depends on them, and a secret may equal one."""

    def is_fixed(annotation: Any) -> bool:
        return get_origin(annotation) is Literal or any(map(is_fixed, get_args(annotation)))

    return {name for name, field in model.model_fields.items() if not is_fixed(field.annotation)} - _FIXED_FIELDS
