"""Finds mistakes in the inputs of the action's step, before anything is spent."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import cache
from typing import Any

import typer

from mergejudge.cli.flags import with_flags
from mergejudge.core.errors import Problem
from mergejudge.guard.workflow_inputs import GateStep
from mergejudge.options.inputs import INPUTS, Input
from mergejudge.options.run_flags import FLAGS, RunFlags


def unknown_names(steps: Iterable[GateStep]) -> list[str]:
    """GitHub only warns about an input that the action does not have, and passes it to no step."""
    return sorted({name for step in steps for name in step.inputs if name not in INPUTS})


def unknown_input(name: str, workflow: str | None) -> Problem:
    similar = get_close_matches(name.replace("_", "-"), INPUTS, 1)
    fix = f"Write {similar[0]}" if similar else "Remove it"
    return Problem(file=workflow, cause=f"The action has no input {name}", fix=fix)


def value_errors(values: Mapping[str, str]) -> dict[str, str]:
    """The error message for each input that has an invalid value."""
    errors = {name: _value_error(INPUTS[name], text.strip()) for name, text in values.items()}
    return {name: error for name, error in errors.items() if error}


def invalid_value(name: str, error: str, *, is_literal: bool, workflow: str | None) -> Problem:
    """The error may quote the value. A value from an expression may be a secret, which GitHub masks only in the log."""
    if is_literal:
        return Problem(file=workflow, cause=f"The input {name} is wrong: {error}", fix="Correct it")
    return Problem(file=workflow, cause=f"The input {name} is wrong", fix="Correct it as the job's log says")


def _value_error(action_input: Input, text: str) -> str | None:
    if action_input.is_switch:
        return None if text.lower() in ("", "true", "false") else f"'{text}' is not true or false"
    try:
        _flag_parser().make_context("run", action_input.arguments(text))
    except typer.BadParameter as error:
        return error.message.removeprefix("Value error, ").rstrip(".")
    return None


@cache
def _flag_parser() -> Any:
    """A command with the flags of `run`. It is used only to parse them."""

    @with_flags(*FLAGS)
    def parse(flags: RunFlags) -> None: ...

    app = typer.Typer(add_completion=False)
    app.command()(parse)
    return typer.main.get_command(app)
