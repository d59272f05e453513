"""The lists of cases in an eval file, whatever its frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mergejudge.core.documents import Table, is_blank, loss_in
from mergejudge.skills.eval_dialects import (
    CASE_LISTS,
    DECLINED,
    LABELS,
    POLARITY_LISTS,
    PROMPTS,
    SKILL_NAMES,
    TRIGGER_LISTS,
    spell,
)


@dataclass(frozen=True)
class Section:
    key: str  # at the top of the file; empty where the file is the list, or the one case
    entries: list[tuple[str, Any]]  # each with its place, which is the id of one that has none
    name: str = ""  # tells its ids from those of other sections
    of_triggers: bool = False
    polarity: bool | None = None


def sections(document: Any) -> list[Section]:
    if not isinstance(document, Table):
        return [Section("", _entries(document))] if isinstance(document, list) else []
    table = document.plain(spell)
    found = sorted(_sections(table), key=lambda section: (section.of_triggers, section.key != "evals"))
    if not found and any(isinstance(table.get(key), str) for key in PROMPTS):
        return [Section("", [("1", table)])]
    if found and found[0].polarity is None:
        found[0] = Section(found[0].key, found[0].entries, "", found[0].of_triggers)
    return found


def declined(document: Any) -> str | None:
    """Why a file of another runner is not read."""
    keys = (
        [spell(key) for key, value in document.items() if isinstance(value, list | Table)]
        if isinstance(document, Table)
        else []
    )
    key = next((key for key in DECLINED if key in keys), None)
    return key and f"a file with '{key}', as {DECLINED[key]} read it, needs its own runner"


def declared_skills(document: Any) -> list[str]:
    table = document.plain(spell) if isinstance(document, Table) else {}
    values = (table.get(key) for key in SKILL_NAMES)
    names = (each for value in values for each in (value if isinstance(value, list) else [value]))
    return [name.strip() for name in names if isinstance(name, str) and not is_blank(name)]


def _sections(table: Table, outer: str = "") -> Iterator[Section]:
    """Within a table of triggers every list counts, so that one of unknown polarity shows as gaps."""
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
    filled = (
        each
        for each in values
        if not all(map(is_blank, each.values() if isinstance(each, Table) else [each])) or loss_in(each)
    )
    return [(str(position), each) for position, each in enumerate(filled, 1)]
