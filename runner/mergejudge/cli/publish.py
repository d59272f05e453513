"""mergejudge publish: posts a run's verdict to GitHub."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import typer
from typer import Option

from mergejudge.cli.flags import FailOnOption
from mergejudge.cli.job import JobContext, MatrixOption, PullOption, ShaOption
from mergejudge.cli.verdict import Folder
from mergejudge.core.values import Colour, FailOn
from mergejudge.github.accepting import find_acceptance
from mergejudge.github.api import ApiError
from mergejudge.github.job import log_commands
from mergejudge.github.posting import Result, post, posting_warnings
from mergejudge.github.record import Posted, Record, Setup, gate_name, maintainers_run
from mergejudge.github.superseding import Superseded, check_superseded, may_still_pass, withdraw_pass
from mergejudge.github.target import Target, read_target
from mergejudge.report.annotations import annotations
from mergejudge.report.markdown import Opening, as_link, render, with_new_opening
from mergejudge.report.next_steps import next_steps
from mergejudge.results.acceptance import Acceptance
from mergejudge.results.folder import Run, read_run
from mergejudge.results.verdict import EXIT_CODES, Verdict


def publish(
    folder: Folder,
    name: Annotated[str, Option(help="The gate's name, if a pull request has several gates.")] = "",
    matrix: MatrixOption = None,
    fail_on: FailOnOption = None,
    only: Annotated[
        list[str] | None, Option(metavar="GLOB", help="The run's filter, in case it left no run folder.")
    ] = None,
    pr: PullOption = "",
    sha: ShaOption = "",
    self_accept: Annotated[bool, Option(help="Let a pull request's author accept its YELLOW.")] = False,
    run_url: Annotated[str, Option(metavar="URL", help="Where the run folder was uploaded.")] = "",
    loosened: Annotated[
        list[str] | None, Option(metavar="INPUT", help="An input that kept the base branch's value. From fetch.")
    ] = None,
    setup: Annotated[
        Setup | None,
        Option(metavar="JSON", parser=Setup.model_validate_json, help="What the workflows can do. From fetch."),
    ] = None,
) -> None:
    """Post the verdict to GitHub, and exit with the gate's exit code."""
    context = JobContext()
    target = read_target(context.job, context.api, pr, sha)
    run = context.mask(_checked_against(target, read_run(folder)))
    own = Record.of(run, target, gate_name(name, matrix), run.exit_code(fail_on), only or [], self_accept=self_accept)
    is_outside = bool(target.pull and target.pull.is_outside)
    advice = next_steps(run, is_outside=is_outside)
    own = own.model_copy(update={"next_steps": advice, "loosened": loosened or [], "setup": setup or Setup()})

    adopted, acceptance, read_error = _read_from_github(context, target, own)
    record = adopted.record if adopted else own
    if read_error and context.api and target.pull and record.stamp.keyless and run.fail_on(fail_on) is FailOn.RED:
        # A maintainer's run may have posted a RED that could not be read, so a YELLOW must not pass.
        record = record.model_copy(update={"exit_code": run.exit_code(FailOn.YELLOW)})
    report = adopted.report if adopted else render(run, run_url or context.job.run_url)
    result = conclude(target, record, report, acceptance, adopted=bool(adopted))
    context.set_outputs({"verdict": record.colour, "reason": record.reason, "run-dir": str(folder)})
    exit_code = 0 if result.passes else record.exit_code

    superseded = None if adopted else _yield_to_newer_run(context, target, own, passes=result.passes)
    if superseded:
        note = f"This run was superseded by {superseded.by}, so it posts no verdict."
        context.terminal.say(note)
        context.summarise(f"{note}\n" if own.is_incomplete else f"{note}\n\n{report}")
        if exit_code == 0 and not _may_still_pass(context, target, own, superseded):
            exit_code = EXIT_CODES[Colour.YELLOW]
        raise typer.Exit(exit_code)

    context.terminal.show(run, is_outside=is_outside)
    if adopted:
        context.terminal.say(result.title, lead="Adopted from the maintainer's run: ", lead_style="bold")
    token = None if result.passes else _token(target, record)
    context.terminal.show_acceptance(acceptance, token, needs_rerun=not record.setup.answers_comments)
    context.summarise(result.report)
    warnings = _post(context, target, run, result, is_adopted=bool(adopted))
    for warning in filter(None, [read_error, *warnings]):
        context.warn(warning)
    raise typer.Exit(exit_code)


def conclude(target: Target, record: Record, report: str, acceptance: Acceptance, *, adopted: bool = False) -> Result:
    """What to post, once the acceptance is taken into account."""
    passes = record.exit_code == 0 or acceptance.is_accepted
    opening = Opening(
        colour=record.colour,
        reason=record.reason,
        codes=record.codes,
        next_steps=record.next_steps,
        is_partial=bool(record.stamp.only),
        passes=passes,
        is_accepted=bool(acceptance.accepted),
    )
    commands = target.commands_for_maintainer(can_be_dispatched=record.setup.can_be_dispatched)
    report = with_new_opening(
        report,
        opening,
        acceptance=acceptance,
        landed=target.has_landed,
        adopted=adopted,
        loosened=record.loosened,
        has_regression=bool(record.regressions),
        token=None if passes else _token(target, record),
        self_accept=record.self_accept,
        setup=record.setup,
        run_url=as_link(target.job.url_of_run(record.stamp.run_id)),
        by_hand=adopted or target.job.event_name == "workflow_dispatch",
        judging=commands if record.lacks_a_key else None,
    )
    record = record.model_copy(update={"accepted_gaps": acceptance.gaps if acceptance.is_accepted else []})
    return Result(record, report, passes, bool(acceptance.accepted), target.job.run_url)


def _post(context: JobContext, target: Target, run: Run, result: Result, *, is_adopted: bool) -> list[str]:
    """Returns a warning for each part that could not be posted. An adopted result has been posted already."""
    found = annotations(run)
    errors = {}
    if context.api and not is_adopted:
        repair = run.manifest.repair if run.manifest else None
        result = replace(result, annotations=found, suggestions=repair.suggestions if repair else ())
        errors = post(context.api, target.pull.number if target.pull else None, result)
    if not context.api or "check" in errors:
        print(*log_commands(found), sep="\n")
    return posting_warnings(errors, is_outside=target.is_restricted)


def _token(target: Target, record: Record) -> str | None:
    """A fork's own run leaves no record for the merge queue to read, so only the maintainer's run offers a token."""
    return record.token if target.pull and not (target.pull.is_fork and record.lacks_a_key) else None


def _may_still_pass(context: JobContext, target: Target, own: Record, superseded: Superseded) -> bool:
    with suppress(ApiError):
        if context.api and may_still_pass(context.api, target, own, superseded):
            return True
    context.terminal.say("Its result may no longer hold, so this job does not pass. Re-run the newest run.")
    return False


def _yield_to_newer_run(context: JobContext, target: Target, own: Record, *, passes: bool) -> Superseded | None:
    """After any error the run counts as not superseded, because posting nothing would leave an older result up."""
    with suppress(Exception):
        if context.api and (superseded := check_superseded(context.api, target, own)):
            if not passes and not own.stamp.only:
                withdraw_pass(context.api, target, own)
            return superseded
    return None


def _read_from_github(context: JobContext, target: Target, own: Record) -> tuple[Posted | None, Acceptance, str]:
    """The maintainer's run to adopt, the acceptance, and an error message. After an error, nothing is accepted."""
    if context.api is None:
        return None, Acceptance(), "Nothing was posted: GITHUB_TOKEN is not set."
    adopted = None
    try:
        adopted = maintainers_run(context.api, own) if target.pull else None
        return adopted, find_acceptance(context.api, target, adopted.record if adopted else own), ""
    except Exception as error:
        return adopted, Acceptance(), f"Earlier results and acceptances could not be read: {error}."


def _checked_against(target: Target, run: Run) -> Run:
    """The run, or a RED in its place if it is not a complete result for the target commit."""
    commit = run.verdict.commit
    shard = run.manifest.shard if run.manifest else None
    if shard and shard.count > 1:
        return _incomplete(run, f"This run is only {shard.name}. Combine all shards with mergejudge merge first.")
    if target.is_judged_by(commit, run.manifest.parents if run.manifest else []):
        return run
    if commit is None and "INCOMPLETE_DATA" in run.verdict.codes:
        return run
    about = f"is about commit {commit[:12]}, not" if commit else "names no commit, so it says nothing about"
    return _incomplete(run, f"The run {about} {target.sha[:12]}. Check out the commit under review.")


def _incomplete(run: Run, reason: str) -> Run:
    return Run(verdict=Verdict(colour=Colour.RED, reason=reason, codes=["INCOMPLETE_DATA"]), audit_id=run.audit_id)
