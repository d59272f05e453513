"""What can be said about a flag, and how that is read from the class that declares it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from enum import StrEnum
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from mergejudge.options.weakening import ANY_CHANGE, Weakening


@dataclass(frozen=True)
class Flag:
    """The annotation of a field of RunFlags. The field itself gives the flag's name, type and default."""

    help: str
    metavar: str | None = None
    name: str | None = None  # only if it differs from the field's name
    parse: Callable[[str], Any] | None = None  # raises ValueError with a message for the user
    min: int | None = None
    max: int | None = None
    if_unset: str | None = None  # describes what applies when the default is None or empty
    docs: str | None = None  # the page under docs/ that explains it, with an optional anchor
    is_input: bool = True  # whether the action has an input of the same name
    input_note: str | None = None  # added to the input's description, in place of the default
    weakened_by: Weakening | None = ANY_CHANGE  # None if no edit to the input can weaken the gate


@dataclass(frozen=True)
class DeclaredFlag:
    """A field of RunFlags together with its annotation."""

    field: str
    annotation: Any
    default: Any
    flag: Flag

    @property
    def name(self) -> str:
        return self.flag.name or self.field.replace("_", "-")

    @property
    def is_repeatable(self) -> bool:
        return get_origin(self.annotation) is Sequence

    @property
    def value_type(self) -> Any:
        """The type of one value: int for `int | None`, and str for `Sequence[str]`."""
        if get_origin(self.annotation) not in (Sequence, Union, UnionType):
            return self.annotation
        [value_type] = [each for each in get_args(self.annotation) if each is not NoneType]
        return value_type

    @property
    def is_switch(self) -> bool:
        return self.value_type is bool

    @property
    def can_be_turned_off(self) -> bool:
        """Whether there is a --no-NAME. A switch that is off by default needs none."""
        return self.is_switch and self.default is not False

    @property
    def choices(self) -> list[str]:
        if get_origin(self.value_type) is Literal:
            return list(get_args(self.value_type))
        if issubclass(self.value_type, StrEnum):
            return [str(choice) for choice in self.value_type]
        return []

    @property
    def default_text(self) -> str:
        """The default as a workflow would write it, or an empty string if there is none."""
        if self.default is None or self.is_repeatable:
            return ""
        return str(self.default).lower() if self.is_switch else str(self.default)


def declared_flags(declaration: type) -> dict[str, DeclaredFlag]:
    """The flags of a dataclass, by field name."""
    flags = {}
    for field in fields(declaration):
        annotation, flag = get_args(field.type)
        flags[field.name] = DeclaredFlag(field.name, annotation, field.default, flag)
    return flags
