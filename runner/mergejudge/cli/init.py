"""mergejudge init"""

import re
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mergejudge.domain import UserError
from mergejudge.report.terminal import Terminal
from mergejudge.starter.files import Starter


def init(
    path: Annotated[Path, Argument(exists=True, file_okay=False, help="The repository, or a skill in it.")] = Path(),
    action: Annotated[str, Option(metavar="OWNER/REPO@REF", help="Where the workflow finds the action.")] = "",
) -> None:
    """Write the workflow and a configuration, and starter evals inside a skill that has none. Overwrites nothing."""
    action = action or f"mergejudge/mergejudge@v{version('mergejudge')}"
    if not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+", action):
        raise typer.BadParameter("it is not OWNER/REPO@REF", param_hint="--action")
    starter, terminal = Starter(path, action), Terminal()
    for name, content in starter.files().items():
        file = starter.tree.root / name
        if content is None or file.is_symlink() or file.exists():
            terminal.say(name, lead="kept   ")
            continue
        if starter.tree.real(name) is None:
            raise UserError("A link on this path leads out of the repository", "Make it a plain folder", name)
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("x", encoding="utf-8") as stream:
                stream.write(content)
        except OSError as error:
            raise UserError(f"Cannot be written ({error.strerror})", "Check the folder", name) from None
        terminal.say(name, lead="wrote  ", lead_style="green")
    terminal.say()
    for step in starter.next_steps():
        terminal.say(step, lead="Next: ", lead_style="bold")
