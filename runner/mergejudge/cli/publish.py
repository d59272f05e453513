"""mergejudge verdict and mergejudge publish: both start from a finished run folder."""

import json
import os
import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mergejudge.domain import Colour, FailOn, UserError
from mergejudge.evidence.folder import Run, read_run
from mergejudge.evidence.verdict import Verdict
from mergejudge.github.job import write_outputs, write_summary
from mergejudge.github.target import Target, read_target
from mergejudge.report.markdown import inline, render
from mergejudge.report.terminal import Terminal

Folder = Annotated[Path, Argument(metavar="DIR", help="A run folder.")]
FailOnOption = Annotated[FailOn | None, Option(help="The mildest verdict that closes the gate. [default: the run's]")]


def verdict(
    folder: Folder,
    fail_on: FailOnOption = None,
    as_json: Annotated[bool, Option("--json", help="Print it as verdict.json has it.")] = False,
) -> None:
    """Derive the verdict from a run folder, or from Forge's evidence."""
    if not folder.is_dir():
        Terminal(errors=True).say(f"There is no folder {folder}.", lead="Warning: ", lead_style="yellow")
    run = read_run(folder)
    if as_json:
        print(json.dumps(run.verdict_file(), indent=2))
    else:
        Terminal().show(run)
    raise typer.Exit(_exit_code(run, fail_on))


def publish(
    folder: Folder,
    name: Annotated[str, Option(help="Tells several gates on one pull request apart.")] = "",
    fail_on: FailOnOption = None,
    run_url: Annotated[str, Option(metavar="URL", help="Where the run folder was uploaded.")] = "",
) -> None:
    """Post the verdict to GitHub, and exit as the gate does."""
    if not re.fullmatch(r"[\w.\- ]{0,60}", name):
        raise UserError("--name holds more than letters, digits, spaces and . _ -", "Use up to 60 of those")
    target = read_target(os.environ)
    run = _about(target, read_run(folder))
    code, report, terminal = _exit_code(run, fail_on), render(run, run_url or target.run_url), Terminal()
    terminal.show(run)
    if file := os.environ.get("GITHUB_OUTPUT"):
        write_outputs(Path(file), {"verdict": run.verdict.colour, "reason": run.verdict.reason, "run-dir": str(folder)})

    faults = ["Nothing was posted: GITHUB_TOKEN is not set."]
    if token := os.environ.get("GITHUB_TOKEN", "").strip():
        from mergejudge.github.posting import Poster

        faults = Poster(target, token, name).post(run.verdict, report, gate_open=code == 0)
    for fault in faults:
        terminal.say(fault, lead="Warning: ", lead_style="yellow")
    if file := os.environ.get("GITHUB_STEP_SUMMARY"):
        write_summary(Path(file), report + "".join(f"\n> {inline(fault)}\n" for fault in faults))
    raise typer.Exit(code)


def _about(target: Target, run: Run) -> Run:
    commit = run.verdict.commit
    if commit is None or commit in target.commits:
        return run
    reason = f"The evidence is about commit {commit[:12]}, not {target.sha[:12]}. Check out the commit under review."
    return Run(verdict=Verdict(colour=Colour.RED, reason=reason, codes=["INCOMPLETE_DATA"]), audit_id=run.audit_id)


def _exit_code(run: Run, fail_on: FailOn | None) -> int:
    return run.verdict.exit_code(fail_on or (run.manifest.setting.fail_on if run.manifest else FailOn.YELLOW))
