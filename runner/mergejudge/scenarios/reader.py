"""Forge's scenario -> steps, each after those that it depends on."""

import difflib
import heapq
import re
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from mergejudge.core.assertions import Assertion
from mergejudge.core.config import FILE_NAME, StackConfig
from mergejudge.core.errors import UserError
from mergejudge.core.text import shorten, some
from mergejudge.repo.tree import Tree, join
from mergejudge.scenarios.case import StepCase
from mergejudge.scenarios.sheet import Row, read_rows
from mergejudge.scenarios.surfaces import DRIVEN, surface_name

SCENARIO = re.compile(r"(^|/)qa/semantic-automation\.csv$", re.IGNORECASE)
REFERENCE = re.compile(r"\$\{\s*([^{}]{1,200}?)\.result\.([^{}]{1,200}?)\s*\}")
_NOTHING = ("", "-", "\u2013", "\u2014", "none", "n/a")


def read_scenario(tree: Tree, file: str, group: str, config: StackConfig) -> tuple[list[StepCase], list[str]]:
    """The steps, and notes on what was not read."""
    if tree.real(file) is None:
        raise UserError("This link leads out of the repository", "Make it a plain file", file)
    rows: dict[str, Row] = {}
    for row in read_rows(tree.root / file, file):
        if (first := rows.setdefault(row.id, row)) is not row:
            raise UserError(f"The id '{row.id}' is used on line {first.line} too", "Rename one", file, row.line)
    needs = {id_: _needs(row, rows, file) for id_, row in rows.items()}
    known, cases = DRIVEN | set(map(surface_name, config.commands)), []
    for row in _in_order(rows, needs, file):
        surface = surface_name(row.surface)
        lack = f"there is no driver for '{row.surface}': give one under [stack.commands] in {FILE_NAME}"
        cases.append(
            StepCase(
                id=join(group, row.id),
                file=file,
                line=row.line,
                scenario=group,
                prompt=row.intent,
                hint=row.hint,
                assertions=[Assertion(text=row.intent + f" (Expected: {row.hint})" * bool(row.hint), line=row.line)],
                surface=surface,
                after=[join(group, id_) for id_ in needs[row.id]],
                trace=row.trace,
                gap=row.gap if surface in known else lack,
            )
        )
    ignored = list(dict.fromkeys(name for row in rows.values() for name in row.ignored))
    return cases, [f"{file} has text in columns that are not read: {some(ignored, 10)}."] if ignored else []


def _needs(row: Row, rows: Mapping[str, Row], file: str) -> list[str]:
    """A step whose result is used is one of them, listed or not."""
    listed = [row.after] if row.after in rows else [each.strip() for each in re.split(r"[,;|\n]", row.after)]
    for id_ in listed:
        if id_ not in rows and id_.lower() not in _NOTHING:
            near = difflib.get_close_matches(id_, rows, 1)
            fix = f"The nearest id is '{near[0]}'" if near else "Name ids of this file, with commas between them"
            raise UserError(f"'{row.id}' depends on '{shorten(id_, 100)}', which is no step", fix, file, row.line)
    used = [id_ for id_, _ in REFERENCE.findall(row.intent + row.hint)]
    return [id_ for id_ in dict.fromkeys([*listed, *used]) if id_ in rows]


def _in_order(rows: Mapping[str, Row], needs: Mapping[str, list[str]], file: str) -> Iterator[Row]:
    """The file's own, as far as the dependencies allow."""
    sorter, ready = TopologicalSorter(needs), list[tuple[int, str]]()
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        cause = f"These steps depend on each other in a cycle: {shorten(' -> '.join(cycle), 300)}"
        raise UserError(cause, "Remove one of the dependencies", file, rows[cycle[0]].line) from None
    while sorter.is_active():
        for id_ in sorter.get_ready():
            heapq.heappush(ready, (rows[id_].line, id_))
        yield rows[id_ := heapq.heappop(ready)[1]]
        sorter.done(id_)
