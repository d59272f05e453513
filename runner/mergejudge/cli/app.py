"""The entry point: picks the command, and turns errors into messages and exit codes."""

import io
import logging
import sys
from importlib import import_module
from typing import Annotated

import typer

WRONG_USAGE = 2
# The function for each command. Only the module of the command that is called gets imported.
COMMANDS = {
    "init": "init.init",
    "run": "run.run",
    "loop": "loop.loop",
    "list": "listing.list_cases",
    "merge": "merge.merge",
    "report": "report.report",
    "calibrate": "calibrate.calibrate",
    "author": "author.author",
    "verdict": "verdict.verdict",
    "demo": "demo.demo",
    "fetch": "fetch.fetch",
    "publish": "publish.publish",
    "accept": "accept.accept",
}


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"mergejudge {version('mergejudge')}")
        raise typer.Exit


def _root(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A merge gate for agent skills. Exit codes: 0 passed, 1 RED, 2 wrong usage, 3 YELLOW."""


def _app(asked: str) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_root)
    for name in [asked] if asked in COMMANDS else COMMANDS:
        module, function = COMMANDS[name].split(".")
        app.command(name)(getattr(import_module(f"mergejudge.cli.{module}"), function))
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a character that the terminal lacks must not crash a run
    logging.getLogger().addHandler(logging.NullHandler())  # libraries' warnings could show unmasked secrets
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
