"""mergejudge verdict: computes the verdict from a run folder."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mergejudge.cli.flags import FailOnOption
from mergejudge.report.terminal import Terminal, print_json
from mergejudge.results.folder import read_run

Folder = Annotated[Path, Argument(metavar="DIR", help="A run folder.")]


def verdict(
    folder: Folder,
    fail_on: FailOnOption = None,
    as_json: Annotated[bool, Option("--json", help="Print it in the format of verdict.json.")] = False,
) -> None:
    """Compute the verdict from a run folder, or from Forge's results."""
    if not folder.is_dir():
        Terminal(errors=True).say(f"There is no folder {folder}.", lead="Warning: ", lead_style="yellow")
    run = read_run(folder)
    if as_json:
        print_json(run.verdict_file())
    else:
        Terminal().show(run)
    raise typer.Exit(run.exit_code(fail_on))
