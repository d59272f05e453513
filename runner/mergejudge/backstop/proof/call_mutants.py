"""Bugs that show for just one of the calls that the tests make. A dropped row or a looser assertion misses them."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from mergejudge.backstop.proof.languages import JAVASCRIPT, function_around, name_of
from mergejudge.backstop.proof.mutants import Mutant, words_in
from mergejudge.backstop.proof.probes import Sees
from mergejudge.backstop.proof.tracing import Call, is_temporary
from mergejudge.repo.declared.syntax import source_of

MAX_WRONG_VALUES = 30  # for one call
# The runners' default tolerances accept none of these, so using them is no weakening.
_ERRORS = (0.006, 0.06, 0.6)
_TINY_ERROR = 0.000_02  # of the value. It is tried only if the old test names a tolerance itself


class _Wrong(NamedTuple):
    value: Any
    part: str  # the text of what is wrong in it, as it was
    kind: str


def function_of(call: Call) -> str:
    function = function_around(call.probe.node)
    return name_of(function) if function else ""


def mutants_for(call: Call, *, has_a_tolerance: bool) -> Iterator[Mutant]:
    probe = call.probe
    values = probe.file.language.values
    if values is None:
        return
    pairs = zip(probe.parameters, call.arguments, strict=False)
    known = {name: text for name, text in pairs if text is not None and not is_temporary(text)}
    about = frozenset([function_of(call), *words_in(" ".join(known.values()))])

    def with_result(result: Any, wrong: _Wrong, arguments: dict[str, Any], kind: str) -> Mutant:
        replacement = values.other_result.format(
            names="".join(f"{name}, " for name in arguments),
            given=values.write_given([*arguments.values(), result]),
            other=values.write(wrong.value),
            expression=source_of(probe.node),
        )
        return Mutant(probe, probe.node, replacement, about.union(words_in(wrong.part)), kind, is_for_a_call=True)

    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):  # the tests could write the trace
        arguments = {name: values.read(text) for name, text in known.items()}
        if probe.sees is Sees.ERROR and arguments and (statement := probe.node.parent):
            guard = values.no_error.format(names=", ".join(arguments), given=values.write_given([*arguments.values()]))
            yield Mutant(probe, statement, guard + source_of(statement), about, "no error", is_for_a_call=True)
        elif probe.sees is Sees.RESULT and call.result is not None and not is_temporary(call.result):
            result = values.read(call.result)
            errors = _Errors(has_a_tolerance, is_loosely_typed=probe.file.language is JAVASCRIPT)
            wrong = list(islice(errors.in_(result), MAX_WRONG_VALUES))
            yield from (with_result(result, each, arguments, each.kind) for each in wrong)
            # A test that gets its expected value from the code itself misses only this one.
            yield from (with_result(result, each, {}, "any arguments") for each in wrong[:1] if arguments)


class _Errors:
    """Values that are a little wrong."""

    def __init__(self, has_a_tolerance: bool, *, is_loosely_typed: bool) -> None:
        self._has_a_tolerance = has_a_tolerance
        self._is_loosely_typed = is_loosely_typed

    def in_(self, value: Any) -> Iterator[_Wrong]:
        if isinstance(value, dict):
            by_key = [self._in_field(value, key) for key in value]
            return _in_turn([*by_key, iter([_Wrong({**value, "mutant": 1}, "", "another key")])])
        if not isinstance(value, list | tuple):
            return _differing(value, self._scalars(value))
        longer = type(value)([*value, value[-1] if value else 0])
        whole = _differing(value, {"reversed": value[::-1], "longer": longer, "shorter": value[:-1]})
        return _in_turn([whole, *(self._in_item(value, index) for index in range(len(value)))])

    def _in_field(self, value: dict[Any, Any], key: Any) -> Iterator[_Wrong]:
        for other, part, kind in self.in_(value[key]):
            yield _Wrong({**value, key: other}, f"{key} {part}", kind)

    def _in_item(self, value: list[Any] | tuple[Any, ...], index: int) -> Iterator[_Wrong]:
        for other, part, kind in self.in_(value[index]):
            yield _Wrong(type(value)([*value[:index], other, *value[index + 1 :]]), part, kind)

    def _scalars(self, value: Any) -> dict[str, Any]:
        if isinstance(value, str):
            respaced = value.replace(" ", "  ", 1)
            return {"suffix": f"{value}!", "prefix": f"!{value}", "case": value.swapcase(), "spaces": respaced}
        if isinstance(value, bool):
            return {"opposite": not value}
        if not (isinstance(value, int | float) and math.isfinite(value)):
            return {"something": "mutant"}
        tiny = abs(value) * _TINY_ERROR
        errors = [error for error in _ERRORS if error > tiny]
        if self._has_a_tolerance:
            errors.append(tiny)
        else:
            errors = errors[:1] if isinstance(value, float) or self._is_loosely_typed else []
        near = {f"near {rank}": round(value + error, 12) for rank, error in enumerate(errors)}
        return {
            "less": value - 1,
            "more": value + 1,
            **near,
            **({"text": str(value)} if self._is_loosely_typed else {}),
        }


def _differing(value: Any, by_kind: dict[str, Any]) -> Iterator[_Wrong]:
    return (_Wrong(other, str(value), kind) for kind, other in by_kind.items() if other != value)


def _in_turn(sequences: list[Iterator[_Wrong]]) -> Iterator[_Wrong]:
    return filter(None, chain.from_iterable(zip_longest(*sequences)))
