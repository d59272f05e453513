"""The command line."""

import io
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from mergejudge.cli.accept import accept
from mergejudge.cli.author import author
from mergejudge.cli.demo import demo
from mergejudge.cli.fetch import fetch
from mergejudge.cli.init import init
from mergejudge.cli.listing import list_cases
from mergejudge.cli.publish import publish
from mergejudge.cli.run import run
from mergejudge.cli.verdict import verdict
from mergejudge.domain import UserError
from mergejudge.report.terminal import Terminal

WRONG_USAGE = 2

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(init)
app.command()(run)
app.command("list")(list_cases)
app.command()(author)
app.command()(verdict)
app.command()(demo)
app.command()(fetch)
app.command()(publish)
app.command()(accept)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"mergejudge {version('mergejudge')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A merge gate for agent skills. Exit codes: 0 the gate opens, 1 RED, 2 wrong usage, 3 YELLOW."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal's narrow encoding must not end a run
    try:
        app(prog_name="mergejudge")
    except UserError as error:
        Terminal(errors=True).say(str(error), lead="Error: ", lead_style="bold red")
        sys.exit(WRONG_USAGE)
