"""A person's notes for the judge, as skill-eval and skill-creator keep them."""

import re
from typing import Any

from mergejudge.core import documents as located
from mergejudge.core.errors import UserError
from mergejudge.core.text import plain_key
from mergejudge.evals.case import EvalCase
from mergejudge.repo.tree import Tree

FILE = "evals/feedback.json"
_OF_THE_CONTROL = re.compile(r"(without_skill|old_skill|baseline)(_run_\d+)?$")


def with_notes(cases: list[EvalCase], tree: Tree, file: str) -> tuple[list[EvalCase], list[str]]:
    """Also returns the names of the notes that fit no case."""
    notes: dict[str, list[str]] = {plain_key(case.own_id): [] for case in cases}
    strays = []
    for name, note in _entries(located.load(tree.root / file, file), file):
        if not note.strip() or _OF_THE_CONTROL.search(plain_key(name)):
            continue
        # A run's name goes on after the id, with the case's title and the arm.
        words = plain_key(name).split("_")
        starts = (
            "_".join(words[skip:end])
            for skip in ((0, 1) if words[0] == "eval" else (0,))
            for end in range(len(words), 0, -1)
        )
        if (id_ := next((each for each in starts if each in notes), None)) is None:
            strays.append(name)
        else:
            notes[id_].append(note.strip())
    noted = [case.model_copy(update={"notes": notes[plain_key(case.own_id)]}) for case in cases]
    return noted, strays


def _entries(document: Any, file: str) -> list[tuple[str, str]]:
    reviews = document.plain().get("reviews") if isinstance(document, located.Table) else None
    if isinstance(reviews, list) and all(isinstance(each, located.Table) for each in reviews):
        entries = [(str(each.get("run_id")), each.get("feedback") or "") for each in map(located.Table.plain, reviews)]
    else:
        entries = (
            [(name, note or "") for name, note in document.items()] if isinstance(document, dict) else [("", None)]
        )
    if not all(isinstance(note, str) for _, note in entries):
        raise UserError("Not a file of notes", 'Write {"eval-1": "the note"}, or a list under "reviews"', file, 1)
    return entries
