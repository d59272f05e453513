"""mergejudge run: runs the gate on a repository."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from mergejudge.cli.clients import refuse_local
from mergejudge.cli.flags import with_flags
from mergejudge.cli.options import Options
from mergejudge.cli.secrets import mask_for
from mergejudge.cli.session import run_gate
from mergejudge.core.config import MAX_JUDGES
from mergejudge.core.errors import UserError
from mergejudge.core.values import FromPull
from mergejudge.github.target import workflow
from mergejudge.interop.loopy_loop import write_signals
from mergejudge.options.run_flags import FLAGS
from mergejudge.report.terminal import Terminal
from mergejudge.results.folder import RunFolder
from mergejudge.results.manifest import Setting
from mergejudge.run.finalize import finalize_unstarted


@with_flags(*FLAGS)
def run(
    options: Options,
    path: Annotated[Path, Argument(exists=True, file_okay=False, help="The repository's root.")] = Path(),
) -> None:
    """Run the evals and the tests, and give a verdict."""
    with _saving_usage_errors(options):
        _refuse_conflicting_flags(options)
        options = replace(options, path=path, workflow=workflow(os.environ), job=os.environ.get("GITHUB_JOB"))
        verdict = run_gate(options, Terminal()).verdict
    raise typer.Exit(verdict.exit_code(options.fail_on))


def _refuse_conflicting_flags(options: Options) -> None:
    if len(options.judge_models) > MAX_JUDGES:
        raise UserError(f"A panel has at most {MAX_JUDGES} judges", "Name fewer models with --judge-model")
    if options.checks_from_pr is not FromPull.OFF and options.goal_file is None:
        raise UserError("--checks-from-pr needs --goal-file", "Give a file with the description")
    if options.backstop_junit and not options.backstop_result:
        raise UserError("--backstop-junit needs --backstop-result", "Give the job's result too")
    if options.untrusted:
        refuse_local(options.sandbox)


@contextmanager
def _saving_usage_errors(options: Options) -> Iterator[None]:
    """In a GitHub job, a later step publishes the run folder. Without the error in it, it could not say what failed."""
    try:
        yield
    except UserError as error:
        if options.out and os.environ.get("GITHUB_ACTIONS") == "true" and not any(options.out.glob("*")):
            setting = Setting(only=[*options.only, *options.tags])
            folder = RunFolder(options.out, mask_for(os.environ))
            write_signals(folder, finalize_unstarted(folder, [error.problem], setting))
        raise
