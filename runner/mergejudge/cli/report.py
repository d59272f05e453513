"""mergejudge report: renders a run folder as HTML."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mergejudge.core.errors import UserError
from mergejudge.report import html, trend
from mergejudge.report.terminal import Terminal
from mergejudge.results.folder import read_run


def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", exists=True, file_okay=False, help="Run folders.")],
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            dir_okay=False,
            help="Where to write it. [default: report.html in DIR, or scores.html for several]",
        ),
    ] = None,
) -> None:
    """Render a run folder as one HTML file that needs no network. With several, plot their suites' scores."""
    [folder, *others] = folders
    file = out or (Path("scores.html") if others else folder / html.FILE)
    for each in folders:
        if not any([*each.glob("qa/semantic-eval-*"), *each.glob("semantic-eval-*")]):
            raise UserError(f"{each} is not a run folder", "Give a folder that mergejudge run wrote")
    if not file.parent.is_dir():
        raise UserError(f"There is no folder {file.parent}", "Check --out")
    if not out and file.is_symlink():
        raise UserError(
            "The report would be written through a symbolic link", "Name another file with --out", str(file)
        )
    if not others:
        html.write(read_run(folder), folder, file)
    elif not trend.write({each: read_run(each) for each in folders}, file):
        raise UserError("None of these runs has a suite, so there is no score to plot", "Give one run folder")
    Terminal().say(str(file), lead="Report: ")
