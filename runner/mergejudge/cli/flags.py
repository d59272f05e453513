"""Turns the flags that options/run_flags.py declares into the parameters of typer commands."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, TypeVar

import typer

from mergejudge.core.config import check_model
from mergejudge.core.values import FailOn
from mergejudge.options.flag import DeclaredFlag
from mergejudge.options.run_flags import FLAGS

T = TypeVar("T")
Command = Callable[..., None]


def checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    """Makes a parser's ValueError a usage error that keeps its message."""

    def parser(written: str) -> T:
        try:
            return parse(written)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None

    return parser


def like(field: str, *names: str) -> Any:
    """The typer option of a flag of `run`, for a command that gives it another name or default."""
    declared = FLAGS[field]
    flag = declared.flag
    help_text = flag.help
    if declared.is_repeatable:
        help_text += " Repeatable."
    if flag.if_unset:
        help_text += f" [default: {flag.if_unset}]"
    parser = checked(flag.parse) if flag.parse else None
    # Within Annotated, typer takes the first argument as a name too.
    return typer.Option(*names, help=help_text, metavar=flag.metavar, min=flag.min, max=flag.max, parser=parser)


def with_flags(*fields: str) -> Callable[[Command], Command]:
    """Adds these flags of `run` to a command, which gets their values in its first parameter.

    That parameter's type is RunFlags or a subclass of it.
    """

    def decorate(command: Command) -> Command:
        first, *own = inspect.signature(command).parameters.values()

        @wraps(command)
        def call(**values: Any) -> None:
            given = {field: values.pop(field) for field in fields}
            flags = first.annotation(**{field: value for field, value in given.items() if value is not None})
            command(flags, **values)

        parameters = [*own, *(_parameter(FLAGS[field]) for field in fields)]
        call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return call

    return decorate


def _parameter(declared: DeclaredFlag) -> inspect.Parameter:
    name = f"--{declared.name}/--no-{declared.name}" if declared.can_be_turned_off else f"--{declared.name}"
    value_type: Any = declared.annotation
    default = declared.default
    if declared.is_repeatable:
        value_type = list[declared.value_type] | None  # type: ignore[name-defined]
        default = None
    annotation = Annotated[value_type, like(declared.field, name)]
    return inspect.Parameter(declared.field, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


model_name = checked(check_model)

FailOnOption = Annotated[
    FailOn | None, typer.Option(help="The mildest verdict that fails the gate. [default: what the run was given]")
]
