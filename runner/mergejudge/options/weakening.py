"""The ways in which an edit to one of the action's inputs can weaken the gate."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Weakening:
    description: str  # for the docs. It completes "The input keeps the base branch's value if the pull request ..."
    applies: Callable[[str, str], bool]  # given the base branch's value and the pull request's, which differ


def lines(value: str) -> list[str]:
    """An input has one value on each line."""
    return [line.strip() for line in value.split("\n") if line.strip()]


def _differs(base: str, head: str) -> bool:
    return set(lines(base)) != set(lines(head))


def any_change(description: str = "Changes it") -> Weakening:
    return Weakening(description, _differs)


def less_strict(*strictest_first: str, description: str = "Makes it less strict") -> Weakening:
    def rank(value: str) -> int:
        # An unknown word ranks as the strictest, because the run will refuse it anyway.
        return max(strictest_first.index(word) if word in strictest_first else -1 for word in value.lower().split())

    return Weakening(description, lambda base, head: rank(head) > rank(base))


def _number(value: str, unset: float) -> float:
    """NaN stands for an unknown number. It compares as neither higher nor lower, so the edit counts as weakening."""
    try:
        return float(value.replace("$", "")) if value else unset
    except ValueError:
        return math.nan


def lowering(description: str = "Lowers it, or adds it", unset: float = math.nan) -> Weakening:
    """`unset` is the number that an absent input amounts to. By default, adding or removing it weakens the gate."""
    return Weakening(description, lambda base, head: not _number(head, unset) >= _number(base, unset))


def raising(description: str = "Raises it, or adds it", unset: float = math.nan) -> Weakening:
    """For a limit that is off when it is absent, give unset=math.inf."""
    return Weakening(description, lambda base, head: not _number(head, unset) <= _number(base, unset))


def another_folder(unset: str) -> Weakening:
    description = "Changes it, without also moving that folder"
    return Weakening(description, lambda base, head: Path(base or unset) != Path(head or unset))


def _selects_less(base: str, head: str) -> bool:
    """An empty filter selects everything."""
    if not head:
        return False
    return not base or not set(lines(base)) <= set(lines(head))


def _drops_a_model(base: str, head: str) -> bool:
    """Another model is what the pull request wants to try. One model fewer leaves fewer cases to pass."""
    return bool(head) and set(lines(head)) < set(lines(base))


ANY_CHANGE = any_change()
TURNING_ON = less_strict("false", "true", description="Turns it on")
TURNING_OFF = less_strict("true", "false", description="Turns it off")
SELECTING_LESS = Weakening("Selects fewer cases or checks", _selects_less)
DROPPING_A_MODEL = Weakening("Removes a model, without adding another", _drops_a_model)
