"""Finds a snapshot's scenarios, each with the services of its stack."""

import posixpath
from dataclasses import dataclass, field
from functools import cache

from mergejudge.cases.discovery import Discovery
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.errors import NoResult, UserError
from mergejudge.core.text import encodable
from mergejudge.sandbox.stack import Service
from mergejudge.scenarios.case import StepCase
from mergejudge.scenarios.reader import SCENARIO, read_scenario
from mergejudge.stacks.compose import read_compose

_RESERVED_IDS = ("backstop/", "scope:")


@dataclass
class FoundScenarios(Discovery[StepCase]):
    stacks: dict[str, list[Service]] = field(default_factory=dict)  # by the scenario's file


@cache
def find_scenarios(snapshot: Snapshot) -> FoundScenarios:
    files = [path for path in snapshot.tree.files if SCENARIO.search(path) and snapshot.skills.is_outside_evals(path)]
    found = read_scenarios(snapshot, [path for path in files if not snapshot.excludes(path)])
    found.files = files
    found.left_out = set(filter(snapshot.excludes, files))
    return found


def read_scenarios(snapshot: Snapshot, files: list[str]) -> FoundScenarios:
    found = FoundScenarios()
    for file in files:
        try:
            _add_scenario(found, snapshot, file, is_the_only_one=len(files) == 1)
        except UserError as error:
            found.problems.append(error.problem)
    return found


def _add_scenario(found: FoundScenarios, snapshot: Snapshot, file: str, *, is_the_only_one: bool) -> None:
    folder = posixpath.dirname(posixpath.dirname(file))
    settings = snapshot.config.stack
    steps, notes = read_scenario(snapshot.tree, file, "" if is_the_only_one else encodable(folder), settings)
    taken = {case.id for case in found.cases}
    for step in steps:
        if step.id in taken or step.id.startswith(_RESERVED_IDS):
            raise UserError(f"The id '{step.id}' is reserved or already in use", "Rename the step", file, step.line)
    try:
        found.stacks[file] = read_compose(snapshot.tree, settings.compose, folder)
    except NoResult as gap:
        steps = [step.model_copy(update={"gap": str(gap)}) for step in steps]
    found.cases += steps
    found.notes += notes
