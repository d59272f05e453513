"""Prepares a case's attempts for the HTML report: each output with the judge's quotes marked, and a diff of retries."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mergejudge.report.embedded_files import EmbeddedFile, FileReader
from mergejudge.results.case_result import TaskResult
from mergejudge.results.grades import Attempt, Grade
from mergejudge.results.task_layout import USER_MARK

MAX_DIFF_LINES = 1_500
_ELLIPSIS = re.compile(r"\[?\.{3,}\]?|…")

Piece = tuple[str, int | None]  # some text, and the number of the grade that quotes it
MarkedFile = tuple[EmbeddedFile, list[Piece]]
_Span = tuple[int, int, int]  # the start and end of a quote, and the number of its grade


@dataclass(frozen=True)
class Panel:
    title: str
    attempt: Attempt
    output: list[MarkedFile]
    changes: list[str]  # since the attempt before

    @property
    def is_as_judged(self) -> bool:
        """Whether the page has the output exactly as the judge saw it. Only then can it be saved for calibration."""
        return not any(file.omission or file.picture or USER_MARK in file.text for file, _ in self.output)


def panels(task: TaskResult, reader: FileReader) -> Iterator[Panel]:
    previous: list[EmbeddedFile] = []
    for attempt in task.attempts:
        output = reader.output_of(attempt)
        changes = _changes(previous, output) if previous else []
        yield Panel(_title(task, attempt), attempt, mark_quotes(output, attempt.grades), changes)
        previous = output

    on_the_base = task.trials.base[0] if task.trials and task.trials.base else None
    for title, other in (("Without the skill", task.control), ("On the base branch", on_the_base)):
        if other:
            yield Panel(title, other, mark_quotes(reader.output_of(other), other.grades), [])


def mark_quotes(files: Sequence[EmbeddedFile], grades: Sequence[Grade]) -> list[MarkedFile]:
    """Each part of a quote is marked in the first file that has it."""
    spans: list[list[_Span]] = [[] for _ in files]
    for number, grade in enumerate(grades, 1):
        for quote in _ELLIPSIS.split(grade.quote or ""):
            for index, file in enumerate(files):
                if span := _find(quote.strip(), file.text):
                    spans[index].append((*span, number))
                    break
    return [(file, list(_pieces(file.text, sorted(own)))) for file, own in zip(files, spans, strict=True)]


def _title(task: TaskResult, attempt: Attempt) -> str:
    if len(task.attempts) > 1:
        return f"Attempt {attempt.number}"
    return "With the skill" if task.control else "Output"


def _find(quote: str, text: str) -> tuple[int, int] | None:
    """Falls back on the words alone, because the judge may have dropped the punctuation between them."""
    if quote and quote in text:
        start = text.index(quote)
        return start, start + len(quote)
    words = re.findall(r"[^\W_]+", quote)
    found = re.search(r"[\W_]{0,200}+".join(words), text) if words else None
    return found.span() if found else None


def _pieces(text: str, spans: list[_Span]) -> Iterator[Piece]:
    position = 0
    for start, end, number in spans:
        yield text[position:start], None
        yield text[max(position, start) : end], number
        position = max(position, end)
    yield text[position:], None


def _changes(before: Sequence[EmbeddedFile], after: Sequence[EmbeddedFile]) -> list[str]:
    old = _lines(before)
    new = _lines(after)
    if max(len(old), len(new)) > MAX_DIFF_LINES:
        return [f" More than {MAX_DIFF_LINES:,} lines, so they were not compared."]
    diff = list(difflib.unified_diff(old, new, lineterm="", n=1))[3:]  # without the header
    return ["…" if line.startswith("@@") else line for line in diff] or [" Nothing."]


def _lines(files: Sequence[EmbeddedFile]) -> list[str]:
    return [line for file in files for line in (f"[{file.name}]", *file.text.splitlines())]
