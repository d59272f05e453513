"""The flags that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from typer import Option

from mergejudge.config import MAX_TRIALS, AgentKind, check_model
from mergejudge.domain import FailOn
from mergejudge.evidence.shards import Part
from mergejudge.llm.prices import Price

T = TypeVar("T")


def _checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    def parser(written: str) -> T:
        try:
            return parse(written)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None

    return parser


def _price(written: str) -> Price:
    check_model((price := Price.parse(written)).model)
    return price


model_name = _checked(check_model)
_MODELS = "anthropic:NAME, openai:NAME or local:HUB_ID_OR_FOLDER"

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
    Part | None, Option(metavar="I/N", parser=_checked(Part.parse), help="One of N parts, for merge.")
]
TrialsOption = Annotated[int | None, Option(metavar="N", min=1, max=MAX_TRIALS, help="Runs of each case. [default: 1]")]
AgentOption = Annotated[AgentKind | None, Option(help="The kind of agent. [default: builtin]")]
AgentModelOption = Annotated[str | None, Option(metavar="M", parser=model_name, help=_MODELS)]
JudgeModelOption = Annotated[list[str] | None, Option(metavar="M", parser=model_name, help="Repeat it for a panel.")]
BaselineOption = Annotated[bool, Option(help="Run each case without its skill too, as a control.")]
PriceOption = Annotated[
    list[Price] | None,
    Option(metavar="M=IN/OUT", parser=_checked(_price), help="US dollars a million tokens. Repeatable."),
]
