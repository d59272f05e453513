"""Whether a JSON value has the shape of one of an SDK's parameter types, with no key to spare."""

import types
import typing
from collections.abc import Iterable

from typing_extensions import get_type_hints, is_typeddict


def fits(value, shape):
    origin, inner = typing.get_origin(shape), typing.get_args(shape)
    if is_typeddict(shape):
        fields, marked = get_type_hints(shape), get_type_hints(shape, include_extras=True)
        required = {name for name, each in marked.items() if typing.get_origin(each) is typing.Required}
        has_its_keys = isinstance(value, dict) and required <= value.keys() <= fields.keys()
        return has_its_keys and all(fits(each, fields[name]) for name, each in value.items())
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, each) for each in inner)
    if origin is typing.Literal:
        return value in inner
    if origin in (list, Iterable):
        return isinstance(value, list) and all(fits(each, inner[0]) for each in value)
    return isinstance(kind := origin or shape, type) and kind in (object, *type(value).__mro__)
