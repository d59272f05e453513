"""mergejudge report: renders a run folder as HTML."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mergejudge.core.errors import UserError
from mergejudge.report import html
from mergejudge.report.terminal import Terminal
from mergejudge.results.folder import read_run


def report(
    folder: Annotated[Path, Argument(metavar="DIR", exists=True, file_okay=False, help="A run folder.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", dir_okay=False, help="Where to write it. [default: report.html in DIR]")
    ] = None,
) -> None:
    """Render a run folder as one HTML file that needs no network."""
    file = out or folder / html.FILE
    if not any([*folder.glob("qa/semantic-eval-*"), *folder.glob("semantic-eval-*")]):
        raise UserError(f"{folder} is not a run folder", "Give a folder that mergejudge run wrote")
    if not file.parent.is_dir():
        raise UserError(f"There is no folder {file.parent}", "Check --out")
    if not out and file.is_symlink():
        raise UserError(
            "The report would be written through a symbolic link", "Name another file with --out", str(file)
        )
    html.write(read_run(folder), folder, file)
    Terminal().say(str(file), lead="Report: ")
