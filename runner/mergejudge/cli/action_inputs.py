"""Mistakes in the inputs of the action's step, found before anything is spent."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import cache
from typing import Any

import typer

from mergejudge.cli.run import run
from mergejudge.core.errors import Problem
from mergejudge.guard.workflow_inputs import INPUTS, GateStep

_OWN_SWITCHES = ("merge", "self-accept")  # run has no flag for them


def unknown_names(steps: Iterable[GateStep]) -> list[str]:
    """GitHub only warns of them, and passes them to no step."""
    return sorted({name for step in steps for name in step.inputs} - INPUTS)


def misspelt(names: Iterable[str], workflow: str | None) -> list[Problem]:
    def fix(name: str) -> str:
        meant = get_close_matches(name.replace("_", "-"), INPUTS, 1)
        return f"Write {meant[0]}" if meant else "Remove it"

    return [Problem(file=workflow, cause=f"The action has no input {name}", fix=fix(name)) for name in names]


def faults(inputs: Mapping[str, str]) -> dict[str, str]:
    """For each input that run would refuse, why."""
    return {name: fault for name, value in inputs.items() if (fault := _fault(name, value.strip()))}


def bad_value(name: str, fault: str, *, is_written_out: bool, workflow: str | None) -> Problem:
    """The fault may quote the value. One from an expression may be a secret, which GitHub masks only in the log."""
    if is_written_out:
        return Problem(file=workflow, cause=f"The input {name} is wrong: {fault}", fix="Correct it")
    return Problem(file=workflow, cause=f"The input {name} is wrong", fix="Correct it as the job's log says")


def _fault(name: str, value: str) -> str | None:
    command = _run_command()
    option = next((each for each in command.params if f"--{name}" in (*each.opts, *each.secondary_opts)), None)
    if name in _OWN_SWITCHES or (option and option.is_flag):
        return None if value.lower() in ("", "true", "false") else f"'{value}' is not true or false"
    if option is None:
        return None
    words = re.split(r"[, \n]" if name == "pass-env" else r"\n", value)
    try:
        command.make_context("run", [f"--{name}={word.strip()}" for word in words if word.strip()])
    except typer.BadParameter as error:
        return error.message.removeprefix("Value error, ").rstrip(".")
    return None


@cache
def _run_command() -> Any:
    app = typer.Typer(add_completion=False)
    app.command()(run)
    return typer.main.get_command(app)
