"""Parsed data whose shape nobody has promised."""

from typing import Any


def at(value: Any, *keys: str) -> Any:
    """None where the path ends early."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
