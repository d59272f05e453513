"""mergejudge calibrate: measures the judge, and prints the result."""

import asyncio
import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mergejudge.calibrate.by_controls import measure_by_controls
from mergejudge.calibrate.by_labels import measure_by_labels
from mergejudge.calibrate.measuring import Grader, Measurement
from mergejudge.cli.flags import with_flags
from mergejudge.cli.model_selection import ModelSelection
from mergejudge.cli.models import Models
from mergejudge.cli.secrets import mask_for
from mergejudge.core.config import load_config
from mergejudge.core.errors import UserError
from mergejudge.core.values import Colour
from mergejudge.llm.budget import Budget
from mergejudge.llm.prices import Prices
from mergejudge.options.run_flags import RunFlags
from mergejudge.report.terminal import Terminal, print_json
from mergejudge.report.wording import cost_line
from mergejudge.results.verdict import EXIT_CODES


@with_flags("only", "judge_models", "concurrency", "max_cost", "prices")
def calibrate(
    flags: RunFlags,
    path: Annotated[
        Path, Argument(exists=True, metavar="FILE", help="Labelled examples. With --controls, the repository.")
    ] = Path(),
    controls: Annotated[
        bool, Option("--controls", help="Test the repository's assertions on outputs that must fail.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure the judge. Exits with 1 if an assertion passes a control, and with 3 if grades are missing."""
    is_the_wrong_type = path.is_file() if controls else path.is_dir()
    if is_the_wrong_type:
        fix = "Give a file of labelled examples, or --controls and a repository"
        raise UserError("calibrate has nothing to measure the judge against", fix)
    mask = mask_for(os.environ)
    models = Models(os.environ, flags.concurrency, mask, Budget(Prices(flags.prices), flags.max_cost))
    config = load_config((path if controls else Path()).resolve())
    panel = ModelSelection.choose(config, models, (), flags.judge_models).panel(models)
    grader = Grader(panel, mask)

    async def measure() -> Measurement:
        method = measure_by_controls if controls else measure_by_labels
        try:
            return await method(grader, path, flags.only or ["*"])
        finally:
            await models.close()

    measured = asyncio.run(measure())
    if as_json:
        spend = [each.model_dump() for each in models.spend()]
        print_json({"schema_version": 1, **measured.data, "judge": panel.name, "trouble": grader.error, "spend": spend})
    else:
        _show(measured, panel.name, models, grader.error)
    is_incomplete = grader.error and measured.colour is Colour.GREEN
    raise typer.Exit(EXIT_CODES[Colour.YELLOW if is_incomplete else measured.colour])


def _show(measured: Measurement, judge: str, models: Models, error: str | None) -> None:
    terminal = Terminal()
    lines = [
        ("Judge", judge),
        *measured.lines,
        ("Used", cost_line(models.spend())),
        *(("Note", note) for note in models.budget.notes),
        ("Not all graded", error),
    ]
    for heading, text in lines:
        if text:
            terminal.say(text, lead=f"{heading:<16}", lead_style="bold")
