"""Reads a reviewer's notes for the judge from feedback.json, in the formats of skill-eval and skill-creator."""

import re
from collections.abc import Iterator
from typing import Any

from mergejudge.core.documents import Table, load
from mergejudge.core.errors import UserError
from mergejudge.core.text import plain_key
from mergejudge.evals.case import EvalCase
from mergejudge.repo.tree import Tree

FILE = "evals/feedback.json"
_OF_THE_CONTROL = re.compile(r"(without_skill|old_skill|baseline)(_run_\d+)?$")


def with_notes(cases: list[EvalCase], tree: Tree, file: str) -> tuple[list[EvalCase], list[str]]:
    """Returns the cases with their notes, and the names of the notes that match no case."""
    notes: dict[str, list[str]] = {plain_key(case.own_id): [] for case in cases}
    unmatched = []
    for name, note in _entries(load(tree.root / file, file), file):
        if not note.strip() or _OF_THE_CONTROL.search(plain_key(name)):
            continue
        id_ = next((each for each in _possible_ids(name) if each in notes), None)
        if id_ is None:
            unmatched.append(name)
        else:
            notes[id_].append(note.strip())
    noted = [case.model_copy(update={"notes": notes[plain_key(case.own_id)]}) for case in cases]
    return noted, unmatched


def _possible_ids(name: str) -> Iterator[str]:
    """Longest first. A note's name may start with "eval", and go on after the id with the case's title and the arm."""
    words = plain_key(name).split("_")
    starts = (0, 1) if words[0] == "eval" else (0,)
    for start in starts:
        for end in range(len(words), 0, -1):
            yield "_".join(words[start:end])


def _entries(document: Any, file: str) -> list[tuple[str, str]]:
    """Each note with its name."""
    reviews = document.plain().get("reviews") if isinstance(document, Table) else None
    entries = None
    if isinstance(reviews, list) and all(isinstance(each, Table) for each in reviews):
        entries = [(str(each.get("run_id")), each.get("feedback") or "") for each in map(Table.plain, reviews)]
    elif isinstance(document, dict):
        entries = [(name, note or "") for name, note in document.items()]
    if entries is None or not all(isinstance(note, str) for _, note in entries):
        raise UserError("Not a file of notes", 'Write {"eval-1": "the note"}, or a list under "reviews"', file, 1)
    return entries
