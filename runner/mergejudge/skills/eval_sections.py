"""Finds the lists of cases in an eval file, in any of the layouts that are supported."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from mergejudge.core.documents import Table, is_blank, loss_in
from mergejudge.skills.eval_dialects import (
    CASE_LISTS,
    LABELS,
    OTHER_RUNNERS,
    POLARITY_LISTS,
    PROMPTS,
    SKILL_NAMES,
    TRIGGER_LISTS,
    spell,
)


@dataclass(frozen=True)
class Section:
    """One list of cases."""

    key: str  # the top-level key; empty if the whole file is a list or a single case
    entries: list[tuple[str, Any]]  # each case with its position or key, which is its default id
    name: str = ""  # keeps its ids apart from those of other sections
    of_triggers: bool = False
    polarity: bool | None = None  # whether its queries should trigger the skill, if the key says so


def sections(document: Any) -> list[Section]:
    if not isinstance(document, Table):
        return [Section("", _entries(document))] if isinstance(document, list) else []
    table = document.plain(spell)
    found = sorted(_sections(table), key=lambda section: (section.of_triggers, section.key != "evals"))
    if not found and any(isinstance(table.get(key), str) for key in PROMPTS):
        return [Section("", [("1", table)])]
    if found and found[0].polarity is None:
        found[0] = replace(found[0], name="")
    return found


def why_unsupported(document: Any) -> str | None:
    """Explains why the file cannot be run, if it is in another runner's format."""
    if not isinstance(document, Table):
        return None
    keys = [spell(key) for key, value in document.items() if isinstance(value, list | Table)]
    for key, runners in OTHER_RUNNERS.items():
        if key in keys:
            return f"a file with '{key}' is in the format of {runners}, and needs its own runner"
    return None


def declared_skills(document: Any) -> list[str]:
    table = document.plain(spell) if isinstance(document, Table) else {}
    names: list[Any] = []
    for value in map(table.get, SKILL_NAMES):
        names += value if isinstance(value, list) else [value]
    return [name.strip() for name in names if isinstance(name, str) and not is_blank(name)]


def _sections(table: Table, outer: str = "") -> Iterator[Section]:
    """Inside a table of triggers every list counts, so that the cases under an unknown key show up as gaps."""
    for key, value in table.items():
        is_trigger = bool(outer) or key in TRIGGER_LISTS or key in POLARITY_LISTS
        if not (is_trigger or key in CASE_LISTS) or LABELS.search(key):
            continue
        if isinstance(value, list):
            yield Section(outer or key, _entries(value), key, is_trigger, POLARITY_LISTS.get(key))
        elif isinstance(value, Table) and value and all(isinstance(each, Table) for each in value.values()):
            yield Section(outer or key, list(value.items()), key, is_trigger, POLARITY_LISTS.get(key))
        elif isinstance(value, Table) and key in TRIGGER_LISTS:
            yield from _sections(value.plain(spell), outer or key)


def _entries(values: list[Any]) -> list[tuple[str, Any]]:
    filled = (each for each in values if not _is_empty(each))
    return [(str(position), each) for position, each in enumerate(filled, 1)]


def _is_empty(entry: Any) -> bool:
    """An entry is not empty if YAML dropped its text, since that must be reported."""
    fields = entry.values() if isinstance(entry, Table) else [entry]
    return all(map(is_blank, fields)) and not loss_in(entry)
