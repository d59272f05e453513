"""One attempt as a page shows it: its work with the judge's quotes marked, and what changed since the one before."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mergejudge.report.stored import Store, Stored
from mergejudge.results.case_result import TaskResult
from mergejudge.results.grades import Attempt, Grade
from mergejudge.results.task_layout import USER_MARK

MAX_DIFF_LINES = 1_500

Piece = tuple[str, int | None]  # text, and the number of the grade that quotes it


@dataclass(frozen=True)
class Panel:
    title: str
    attempt: Attempt
    work: list[tuple[Stored, list[Piece]]]
    changes: list[str]

    @property
    def is_as_judged(self) -> bool:
        """Only then can it serve as an example."""
        return not any(each.lack or each.picture or USER_MARK in each.text for each, _ in self.work)


def panels(task: TaskResult, store: Store) -> Iterator[Panel]:
    before = None
    for attempt in task.attempts:
        work = store.work(attempt)
        title = f"Attempt {attempt.number}" if task.attempts[1:] else "With the skill" if task.control else "The work"
        yield Panel(title, attempt, marked(work, attempt.grades), [] if before is None else _changes(before, work))
        before = work
    others = {"Control": task.control, "On the base": next(iter(task.trials.base), None) if task.trials else None}
    for title, other in others.items():
        if other:
            yield Panel(title, other, marked(store.work(other), other.grades), [])


def marked(work: Sequence[Stored], grades: Sequence[Grade]) -> list[tuple[Stored, list[Piece]]]:
    spans: list[list[tuple[int, int, int]]] = [[] for _ in work]
    for number, grade in enumerate(grades, 1):
        for quote in re.split(r"\[?\.{3,}\]?|…", grade.quote or ""):
            for own, each in zip(spans, work, strict=True):
                if span := _find(quote.strip(), each.text):
                    own.append((*span, number))
                    break
    return [(each, list(_pieces(each.text, sorted(own)))) for each, own in zip(work, spans, strict=True)]


def _find(quote: str, text: str) -> tuple[int, int] | None:
    """The judge may have dropped the marks between its words."""
    if quote and (start := text.find(quote)) >= 0:
        return start, start + len(quote)
    words = re.findall(r"[^\W_]+", quote)
    return found.span() if words and (found := re.search(r"[\W_]{0,200}+".join(words), text)) else None


def _pieces(text: str, spans: list[tuple[int, int, int]]) -> Iterator[Piece]:
    at = 0
    for start, end, number in spans:
        yield from ((text[at:start], None), (text[max(at, start) : end], number))
        at = max(at, end)
    yield text[at:], None


def _changes(before: Sequence[Stored], after: Sequence[Stored]) -> list[str]:
    old, new = (
        [line for each in side for line in (f"[{each.name}]", *each.text.splitlines())] for side in (before, after)
    )
    if max(len(old), len(new)) > MAX_DIFF_LINES:
        return [f" More than {MAX_DIFF_LINES:,} lines, so they were not compared."]
    lines = list(difflib.unified_diff(old, new, lineterm="", n=1))[3:]
    return ["…" if line.startswith("@@") else line for line in lines] or [" Nothing."]
