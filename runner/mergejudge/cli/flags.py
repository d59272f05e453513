"""The flags that several commands share."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from typer import Option

from mergejudge.cli.clients import SandboxKind
from mergejudge.core.config import APIS, MAX_TRIALS, AgentKind, check_model
from mergejudge.core.errors import UserError
from mergejudge.core.git import ask_git
from mergejudge.core.values import FailOn
from mergejudge.llm.prices import Price
from mergejudge.results.shards import Part
from mergejudge.trials.cache_store import FOLDER as CACHE_FOLDER

T = TypeVar("T")


def checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    def parser(written: str) -> T:
        try:
            return parse(written)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None

    return parser


def _price(written: str) -> Price:
    check_model((price := Price.parse(written)).model)
    return price


def _dollars(written: str) -> float:
    if not re.fullmatch(r"\s*\$?(\d+\.?\d*|\.\d+)([eE]-?\d)?\s*", written):
        raise ValueError(f"'{written}' is not a number of US dollars")
    return float(written.replace("$", ""))


def _variable(name: str) -> str:
    if "=" in name:
        raise ValueError("it takes a variable's name, not its value: export the variable, and give its name")
    return name


model_name = checked(check_model)
_MODELS = f"PROVIDER:NAME, where PROVIDER is {', '.join(APIS)} or local"

OutOption = Annotated[Path | None, Option(metavar="DIR", help="A new run folder. [default: a temporary one]")]
FailOnOption = Annotated[FailOn | None, Option(help="The mildest verdict that closes the gate. [default: the run's]")]
BaseOption = Annotated[str | None, Option(metavar="REF", help="Compare with this, and skip what is not affected.")]
AllOption = Annotated[bool, Option("--all", help="With --base, also the skills that the change cannot affect.")]
OnlyOption = Annotated[list[str] | None, Option(metavar="GLOB", help="Only these case ids. Repeatable.")]
CheckDirOption = Annotated[str | None, Option(metavar="DIR", help="Read checks from here, not from eval_checks/.")]
TagOption = Annotated[
    list[str] | None, Option("--tag", metavar="TAG", help="Only the checks with this tag. Repeatable.")
]
ShardOption = Annotated[
    Part | None, Option(metavar="I/N", parser=checked(Part.parse), help="One of N parts, for merge.")
]
TrialsOption = Annotated[int | None, Option(metavar="N", min=1, max=MAX_TRIALS, help="Runs of each case. [default: 1]")]
AgentOption = Annotated[AgentKind | None, Option(help="The kind of agent. [default: builtin]")]
AgentModelOption = Annotated[list[str] | None, Option(metavar="M", parser=model_name, help=f"{_MODELS}. Repeatable.")]
JudgeModelOption = Annotated[list[str] | None, Option(metavar="M", parser=model_name, help="Repeat it for a panel.")]
BaselineOption = Annotated[bool, Option(help="Run each case without its skill too, as a control.")]
PriceOption = Annotated[
    list[Price] | None,
    Option(metavar="M=IN/OUT", parser=checked(_price), help="US dollars a million tokens. Repeatable."),
]
SandboxOption = Annotated[SandboxKind, Option(help="local runs agents and tests on this machine.")]
MaxFixAttemptsOption = Annotated[
    int | None, Option(metavar="N", min=0, max=20, help="Attempts after the first. [default: 3]")
]
ConcurrencyOption = Annotated[int, Option(metavar="N", min=1, max=256, help="Model calls, and containers, at once.")]
CacheOption = Annotated[bool, Option(help="Reuse results whose inputs are unchanged.")]
MaxCostOption = Annotated[
    float | None, Option(metavar="USD", parser=checked(_dollars), help="Spend no more than this.")
]
PassEnvOption = Annotated[
    list[str] | None,
    Option(metavar="NAME", parser=checked(_variable), help="Pass a variable into agents' sandboxes. Repeatable."),
]


def cache_folder(given: Path | None) -> Path:
    folder = (given or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mergejudge")).resolve()
    if (folder / CACHE_FOLDER).is_dir() and ask_git(folder / CACHE_FOLDER, "ls-files"):
        raise UserError(f"The cache in {folder} is committed, so a change could forge results", "Remove it from git")
    return folder
