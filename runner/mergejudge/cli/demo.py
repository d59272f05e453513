"""mergejudge demo: runs the bundled example on a local model."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from mergejudge.cli.flags import like, model_name
from mergejudge.cli.options import Options
from mergejudge.cli.session import run_gate
from mergejudge.core.text import printable
from mergejudge.core.values import SandboxKind
from mergejudge.report.markdown import render
from mergejudge.report.terminal import Terminal
from mergejudge.results.case_result import TaskResult

LOCAL_MODEL = "local:HuggingFaceTB/SmolLM3-3B"


def demo(
    model: Annotated[
        str, Option(metavar="M", parser=model_name, help="The model for the agent and the judge.")
    ] = LOCAL_MODEL,
    out: Annotated[Path | None, like("out")] = None,
) -> None:
    """Run the gate on an example, with no API key and no Docker. Exits with 0 if the judge graded it."""
    terminal = Terminal()
    terminal.say("The example's skill lacks a rule that its eval checks. Watch the judge notice.")
    if model == LOCAL_MODEL:
        terminal.say("The first run downloads the model (6.2 GB), and loading it takes up to two minutes.", "dim")
    terminal.say()
    options = Options(
        path=_example(),
        out=out,
        agent_models=[model],
        judge_models=[model],
        repair=False,
        cache=False,
        sandbox=SandboxKind.LOCAL,
    )
    run = run_gate(options, terminal)
    terminal.say()
    terminal.say("The comment that it would post:", "bold")
    print(f"\n{printable(render(run))}")
    graded = any(isinstance(step.result, TaskResult) and step.result.attempts[0].graded for step in run.steps)
    raise typer.Exit(0 if graded else run.verdict.exit_code(options.fail_on))


def _example() -> Path:
    """A wheel has the example inside the package. A checkout has it at the top level."""
    package = Path(__file__).parent.parent
    return (package if (package / "examples").is_dir() else package.parent.parent) / "examples/support-desk"
