"""Reads a scenario in Forge's format, and puts each step after the steps that it depends on."""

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
from mergejudge.scenarios.surfaces import BUILT_IN_SURFACES, surface_name

SCENARIO = re.compile(r"(^|/)qa/semantic-automation\.csv$", re.IGNORECASE)
REFERENCE = re.compile(r"\$\{\s*([^{}]{1,200}?)\.result\.([^{}]{1,200}?)\s*\}")
_NOTHING = ("", "-", "\u2013", "\u2014", "none", "n/a")


def read_scenario(tree: Tree, file: str, group: str, config: StackConfig) -> tuple[list[StepCase], list[str]]:
    """Returns the steps, and notes on what was not read."""
    if tree.real(file) is None:
        raise UserError("This link leads out of the repository", "Replace it with a regular file", file)
    rows: dict[str, Row] = {}
    for row in read_rows(tree.root / file, file):
        if row.id in rows:
            cause = f"The id '{row.id}' is used on line {rows[row.id].line} too"
            raise UserError(cause, "Give each step an id of its own", file, row.line)
        rows[row.id] = row
    dependencies = {id_: _dependencies(row, rows, file) for id_, row in rows.items()}
    supported = BUILT_IN_SURFACES | set(map(surface_name, config.commands))
    cases = []
    for row in _in_order(rows, dependencies, file):
        surface = surface_name(row.surface)
        no_driver = f"there is no driver for '{row.surface}': add a command under [stack.commands] in {FILE_NAME}"
        assertion = f"{row.intent} (Expected: {row.hint})" if row.hint else row.intent
        cases.append(
            StepCase(
                id=join(group, row.id),
                file=file,
                line=row.line,
                scenario=group,
                prompt=row.intent,
                hint=row.hint,
                assertions=[Assertion(text=assertion, line=row.line)],
                surface=surface,
                after=[join(group, id_) for id_ in dependencies[row.id]],
                trace=row.trace,
                gap=row.gap if surface in supported else no_driver,
            )
        )
    ignored = list(dict.fromkeys(name for row in rows.values() for name in row.ignored))
    notes = [f"{file} has text in columns that are not read: {some(ignored, 10)}."] if ignored else []
    return cases, notes


def _dependencies(row: Row, rows: Mapping[str, Row], file: str) -> list[str]:
    """The steps under DependsOn, and any step whose result the row refers to."""
    listed = [row.after] if row.after in rows else [each.strip() for each in re.split(r"[,;|\n]", row.after)]
    for id_ in listed:
        if id_ not in rows and id_.lower() not in _NOTHING:
            near = difflib.get_close_matches(id_, rows, 1)
            fix = f"The nearest id is '{near[0]}'" if near else "List ids from this file, separated by commas"
            raise UserError(f"'{row.id}' depends on '{shorten(id_, 100)}', which is not a step", fix, file, row.line)
    used = [id_ for id_, _ in REFERENCE.findall(row.intent + row.hint)]
    return [id_ for id_ in dict.fromkeys([*listed, *used]) if id_ in rows]


def _in_order(rows: Mapping[str, Row], dependencies: Mapping[str, list[str]], file: str) -> Iterator[Row]:
    """Keeps the order of the file, as far as the dependencies allow."""
    sorter = TopologicalSorter(dependencies)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        cause = f"These steps depend on each other in a cycle: {shorten(' -> '.join(cycle), 300)}"
        raise UserError(cause, "Remove one of the dependencies", file, rows[cycle[0]].line) from None
    ready: list[tuple[int, str]] = []
    while sorter.is_active():
        for id_ in sorter.get_ready():
            heapq.heappush(ready, (rows[id_].line, id_))
        _, first = heapq.heappop(ready)
        yield rows[first]
        sorter.done(first)
