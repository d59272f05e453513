"""The command line."""

import io
import logging
import sys
from importlib import import_module
from typing import Annotated

import typer

WRONG_USAGE = 2
# Each with its module and function. Only the one that is called is imported.
COMMANDS = {
    name: {"list": ("listing", "list_cases")}.get(name, (name, name))
    for name in (
        "init",
        "run",
        "loop",
        "list",
        "merge",
        "report",
        "calibrate",
        "author",
        "verdict",
        "demo",
        "fetch",
        "publish",
        "accept",
    )
}


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"mergejudge {version('mergejudge')}")
        raise typer.Exit


def _root(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A merge gate for agent skills. Exit codes: 0 the gate opens, 1 RED, 2 wrong usage, 3 YELLOW."""


def _app(asked: str) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_root)
    for name in [asked] if asked in COMMANDS else COMMANDS:
        module, function = COMMANDS[name]
        app.command(name)(getattr(import_module(f"mergejudge.cli.{module}"), function))
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal's narrow encoding must not end a run
    logging.getLogger().addHandler(logging.NullHandler())  # libraries' warnings quote servers, and are not masked
    app = _app("".join(sys.argv[1:2]))
    from mergejudge.core.errors import UserError, system_error
    from mergejudge.report.terminal import Terminal

    try:
        app(prog_name="mergejudge")
    except UserError as error:
        Terminal(errors=True).say(str(error), lead="Error: ", lead_style="bold red")
        sys.exit(WRONG_USAGE)
    except OSError as error:
        Terminal(errors=True).say(str(system_error(error) or error), lead="Error: ", lead_style="bold red")
        sys.exit(1)
