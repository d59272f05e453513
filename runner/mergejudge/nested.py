"""Parsed data whose shape nobody has promised."""

from typing import Any


def at(value: Any, *keys: str) -> Any:
    """None where the path ends early."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def items(value: Any) -> list[Any]:
    """Those of a list, or the values of an object."""
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []
