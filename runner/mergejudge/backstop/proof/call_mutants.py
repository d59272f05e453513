"""Bugs that show for just one of the calls that the tests make. A dropped row or a looser assertion misses them."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, zip_longest
from typing import Any

from mergejudge.backstop.proof.languages import JAVASCRIPT, function_around, name_of
from mergejudge.backstop.proof.mutants import Mutant, words_in
from mergejudge.backstop.proof.probes import Sees
from mergejudge.backstop.proof.tracing import Call
from mergejudge.repo.declared.syntax import source_of

MAX_WRONG_VALUES = 30  # for one call
# The runners' default tolerances accept none of these, so using them is no weakening.
_ERRORS = (0.006, 0.06, 0.6)
_TINY_ERROR = 0.000_02  # of the value. It is tried only if the old test names a tolerance itself

_Wrong = tuple[Any, str]  # a value, and the text of the part that is wrong in it


def function_of(call: Call) -> str:
    function = function_around(call.probe.node)
    return name_of(function) if function else ""


def mutants_for(call: Call, *, has_a_tolerance: bool) -> Iterator[Mutant]:
    probe = call.probe
    values = probe.file.language.values
    if values is None:
        return
    # A temporary folder has another name in each run.
    pairs = zip(probe.parameters, call.arguments, strict=False)
    known = {name: text for name, text in pairs if text is not None and "/tmp" not in text}
    about = frozenset([function_of(call), *words_in(" ".join(known.values()))])
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):  # the tests could write the trace
        given = [values.read(text) for text in known.values()]
        if probe.sees is Sees.ERROR and known and (statement := probe.node.parent):
            guard = values.no_error.format(names=", ".join(known), given=values.write_given(given))
            yield Mutant(probe, statement, guard + source_of(statement), about, is_for_one_call=True)
        elif probe.sees is Sees.RESULT and call.result is not None and "/tmp" not in call.result:
            result = values.read(call.result)
            wrong = _Errors(has_a_tolerance, is_loosely_typed=probe.file.language is JAVASCRIPT).in_(result)
            for other, part in islice(wrong, MAX_WRONG_VALUES):
                replacement = values.other_result.format(
                    names="".join(f"{name}, " for name in known),
                    given=values.write_given([*given, result]),
                    other=values.write(other),
                    expression=source_of(probe.node),
                )
                yield Mutant(probe, probe.node, replacement, about.union(words_in(part)), is_for_one_call=True)


class _Errors:
    """Values that are a little wrong. The plainest errors come first."""

    def __init__(self, has_a_tolerance: bool, *, is_loosely_typed: bool) -> None:
        self._has_a_tolerance = has_a_tolerance
        self._is_loosely_typed = is_loosely_typed

    def in_(self, value: Any) -> Iterator[_Wrong]:
        if isinstance(value, dict):
            by_key = [self._in_field(value, key) for key in value]
            yield from _in_turn([*by_key, iter([({**value, "mutant": 1}, "")])])
        elif isinstance(value, list | tuple):
            whole = [value[::-1], type(value)([*value, value[-1] if value else 0]), value[:-1]]
            of_the_whole = ((each, str(value)) for each in whole if each != value)
            yield from _in_turn([of_the_whole, *(self._in_item(value, index) for index in range(len(value)))])
        else:
            yield from ((each, str(value)) for each in self._in_scalar(value))

    def _in_field(self, value: dict[Any, Any], key: Any) -> Iterator[_Wrong]:
        return (({**value, key: other}, f"{key} {part}") for other, part in self.in_(value[key]))

    def _in_item(self, value: list[Any] | tuple[Any, ...], index: int) -> Iterator[_Wrong]:
        for other, part in self.in_(value[index]):
            yield type(value)([*value[:index], other, *value[index + 1 :]]), part

    def _in_scalar(self, value: Any) -> Iterator[Any]:
        if value is None:
            yield "mutant"
        elif isinstance(value, bool):
            yield not value
        elif isinstance(value, str):
            yield from filter(value.__ne__, (f"{value}!", f"!{value}", value.swapcase()))
        elif isinstance(value, int | float) and math.isfinite(value):
            if isinstance(value, float) or self._is_loosely_typed or self._has_a_tolerance:
                errors = [abs(value) * _TINY_ERROR] if self._has_a_tolerance and value else []
                errors += [error for error in _ERRORS if error > abs(value) * _TINY_ERROR]
                yield from (round(value + error, 12) for error in errors[: None if self._has_a_tolerance else 1])
            yield from (value - 1, value + 1)
            if self._is_loosely_typed:
                yield str(value)


def _in_turn(sequences: list[Iterator[_Wrong]]) -> Iterator[_Wrong]:
    return filter(None, chain.from_iterable(zip_longest(*sequences)))
