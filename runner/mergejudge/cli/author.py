"""mergejudge author: generates outcome checks from a goal."""

import asyncio
import os
from pathlib import Path
from typing import Annotated

import typer
import yaml
from typer import Option

from mergejudge.cli.flags import model_name
from mergejudge.cli.models import Models
from mergejudge.cli.secrets import mask_for
from mergejudge.core.errors import NoResult, UserError
from mergejudge.core.values import Colour
from mergejudge.judge.author import derive
from mergejudge.report.terminal import Terminal
from mergejudge.results.goal import Derived
from mergejudge.results.verdict import EXIT_CODES


def author(
    goal: Annotated[str, Option(metavar="TEXT", help="What the change should achieve.")],
    out: Annotated[Path, Option(metavar="DIR", file_okay=False, help="Where to write the checks.")] = Path(
        "eval_checks"
    ),
    model: Annotated[
        str | None,
        Option(metavar="M", parser=model_name, help="The model. [default: chosen by the API keys that are set]"),
    ] = None,
) -> None:
    """Generate outcome checks from a goal.

    The model sees no code. No file is overwritten. Exits with 3 if no check could be generated.
    """
    if not goal.strip():
        raise UserError("The goal is empty", "Say what the change should achieve")
    terminal = Terminal()
    terminal.mask = mask_for(os.environ)
    try:
        derived = asyncio.run(_derive(terminal.mask(goal), model, Models(os.environ, 1, terminal.mask)))
        if not derived.checks:
            raise NoResult("the goal promises nothing that reading the code could check")
    except NoResult as error:
        terminal.say(f"{error}.", lead="No checks: ", lead_style="bold yellow")
        raise typer.Exit(EXIT_CODES[Colour.YELLOW]) from None
    for check in derived.checks:
        file = out / f"{check.id}.yaml"
        try:
            out.mkdir(parents=True, exist_ok=True)
            with file.open("x", encoding="utf-8") as stream:
                yaml.safe_dump({"schema_version": 1, **check.model_dump()}, stream, sort_keys=False, allow_unicode=True)
            terminal.say(f"{file}: {check.description}", lead="wrote  ", lead_style="green")
        except FileExistsError:
            terminal.say(f"{file}, which already exists. Not written: {check.description}", lead="kept   ")
        except OSError as error:
            raise UserError(f"Cannot be written ({error.strerror})", "Give --out another folder", str(file)) from None
    terminal.say(
        "Review the checks, and merge them before the change itself. A change's own checks prove nothing about it.",
        lead="Next: ",
        lead_style="bold",
    )


async def _derive(goal: str, name: str | None, models: Models) -> Derived:
    try:
        return await derive(goal, models.open(name or models.default()))
    finally:
        await models.close()
