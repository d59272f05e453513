"""Parsers for the values of flags. Each raises ValueError with a message for the user."""

import re
from pathlib import Path

from mergejudge.core.config import check_model
from mergejudge.llm.prices import Price


def price(written: str) -> Price:
    parsed = Price.parse(written)
    check_model(parsed.model)
    return parsed


def dollars(written: str) -> float:
    if not re.fullmatch(r"\s*\$?(\d+\.?\d*|\.\d+)([eE]-?\d)?\s*", written):
        raise ValueError(f"'{written}' is not a number of US dollars")
    return float(written.replace("$", ""))


def variable_name(written: str) -> str:
    if "=" in written:
        raise ValueError("it takes a variable's name, not its value: export the variable, and give its name")
    return written


def existing_file(written: str) -> Path:
    path = Path(written)
    if path.is_dir():
        raise ValueError(f"'{written}' is a folder, not a file")
    if not path.exists():
        raise ValueError(f"the file '{written}' does not exist")
    return path


def folder(written: str) -> Path:
    """The folder need not exist yet."""
    path = Path(written)
    if path.is_file():
        raise ValueError(f"'{written}' is a file, not a folder")
    return path
