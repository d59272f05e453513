"""mergejudge publish"""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import typer
from typer import Option

from mergejudge.cli.flags import FailOnOption
from mergejudge.cli.job import InJob, MatrixOption, PullOption, ShaOption
from mergejudge.cli.verdict import Folder
from mergejudge.core.values import Colour, FailOn
from mergejudge.github.accepting import hear
from mergejudge.github.api import ApiError
from mergejudge.github.job import log_commands
from mergejudge.github.posting import Result, explain, post
from mergejudge.github.record import Posted, Record, Setup, gate_name, judged_run
from mergejudge.github.superseding import may_still_pass, superseded_by, withdraw_pass
from mergejudge.github.target import Target, read_target
from mergejudge.report.annotations import annotations
from mergejudge.report.markdown import Opening, as_link, render, with_new_opening
from mergejudge.report.next_steps import next_steps
from mergejudge.results.acceptance import Acceptance
from mergejudge.results.folder import Run, read_run
from mergejudge.results.verdict import EXIT_CODES, Verdict


def publish(
    folder: Folder,
    name: Annotated[str, Option(help="Tells several gates on one pull request apart.")] = "",
    matrix: MatrixOption = None,
    fail_on: FailOnOption = None,
    only: Annotated[
        list[str] | None, Option(metavar="GLOB", help="As given to a run that may have left nothing.")
    ] = None,
    pr: PullOption = "",
    sha: ShaOption = "",
    self_accept: Annotated[bool, Option(help="Let a pull request's author accept its YELLOW.")] = False,
    run_url: Annotated[str, Option(metavar="URL", help="Where the run folder was uploaded.")] = "",
    loosened: Annotated[
        list[str] | None, Option(metavar="INPUT", help="An input that had the base's value, as fetch names it.")
    ] = None,
    setup: Annotated[
        Setup | None,
        Option(metavar="JSON", parser=Setup.model_validate_json, help="What the workflows can do, as fetch gives it."),
    ] = None,
) -> None:
    """Post the verdict to GitHub, and exit as the gate does."""
    here = InJob()
    target = read_target(here.job, here.api, pr, sha)
    run = here.mask(_about(target, read_run(folder)))
    own = Record.of(run, target, gate_name(name, matrix), run.exit_code(fail_on), only or [], self_accept=self_accept)
    is_outside = bool(target.pull and target.pull.is_outside)
    advice = next_steps(run, is_outside=is_outside)
    own = own.model_copy(update={"next_steps": advice, "loosened": loosened or [], "setup": setup or Setup()})

    judged, hearing, fault = _ask_github(here, target, own)
    record, link = judged.record if judged else own, run_url or here.job.run_url
    if fault and here.api and target.pull and record.stamp.keyless and run.fail_on(fail_on) is FailOn.RED:
        # A judged RED may lie unread.
        record = record.model_copy(update={"exit_code": run.exit_code(FailOn.YELLOW)})
    report = judged.report if judged else render(run, link)
    result = conclude(target, record, report, hearing, adopted=bool(judged))
    here.set_outputs({"verdict": record.colour, "reason": record.reason, "run-dir": str(folder)})
    exit_code = 0 if result.opens else record.exit_code
    if not judged and (newer := _give_way(here, target, own, opens=result.opens)):
        here.terminal.say(note := f"This run was superseded by {newer}, so it posts no verdict.")
        here.summarise(f"{note}\n" if own.is_incomplete else f"{note}\n\n{report}")
        raise typer.Exit(exit_code or (0 if _may_still_pass(here, target, own) else EXIT_CODES[Colour.YELLOW]))

    here.terminal.show(run, is_outside=is_outside)
    if judged:
        here.terminal.say(result.title, lead="Taken over from the judged run: ", lead_style="bold")
    token = None if result.opens else _token(target, record)
    here.terminal.show_hearing(hearing, token, needs_rerun=not record.setup.answers_comments)
    here.summarise(result.report)

    marks, unposted = annotations(run), {}
    if here.api and not judged:
        repair = run.manifest.repair if run.manifest else None
        result = replace(result, annotations=marks, suggestions=repair.suggestions if repair else ())
        unposted = post(here.api, target.pull.number if target.pull else None, result)
    if not here.api or "check" in unposted:
        print(*log_commands(marks), sep="\n")
    for warning in filter(None, [fault, *explain(unposted, is_outside=target.is_restricted)]):
        here.warn(warning)
    raise typer.Exit(exit_code)


def conclude(target: Target, record: Record, report: str, hearing: Acceptance, *, adopted: bool = False) -> Result:
    opens = record.exit_code == 0 or hearing.opens
    opening = Opening(
        colour=record.colour,
        reason=record.reason,
        codes=record.codes,
        next_steps=record.next_steps,
        is_partial=bool(record.stamp.only),
        passes=opens,
        is_accepted=bool(hearing.accepted),
    )
    report = with_new_opening(
        report,
        opening,
        acceptance=hearing,
        landed=target.has_landed,
        adopted=adopted,
        loosened=record.loosened,
        has_regression=bool(record.regressions),
        token=None if opens else _token(target, record),
        self_accept=record.self_accept,
        setup=record.setup,
        run_url=as_link(target.job.url_of_run(record.stamp.run_id)),
        by_hand=adopted or target.job.event_name == "workflow_dispatch",
        judging=target.how_to_judge(can_be_dispatched=record.setup.can_be_dispatched) if record.lacks_a_key else None,
    )
    record = record.model_copy(update={"accepted_gaps": hearing.gaps if hearing.opens else []})
    return Result(record, report, opens, bool(hearing.accepted), target.job.run_url)


def _token(target: Target, record: Record) -> str | None:
    """A fork's run leaves no record, so the merge queue could not tell what was accepted. Its judged run does."""
    return record.token if target.pull and not (target.pull.is_fork and record.lacks_a_key) else None


def _may_still_pass(here: InJob, target: Target, own: Record) -> bool:
    with suppress(ApiError):
        if here.api and may_still_pass(here.api, target, own):
            return True
    here.terminal.say("Its result may no longer hold, so this job does not pass. Run the newest one again.")
    return False


def _give_way(here: InJob, target: Target, own: Record, *, opens: bool) -> str | None:
    """What superseded this run. In doubt nothing did: to post nothing leaves an older result standing."""
    with suppress(Exception):
        if here.api and (newer := superseded_by(here.api, target, own)):
            if not (opens or own.stamp.only):
                withdraw_pass(here.api, target, own)
            return newer
    return None


def _ask_github(here: InJob, target: Target, own: Record) -> tuple[Posted | None, Acceptance, str]:
    """What cannot be read opens nothing."""
    if here.api is None:
        return None, Acceptance(), "Nothing was posted: GITHUB_TOKEN is not set."
    judged = None
    try:
        judged = judged_run(here.api, own) if target.pull else None
        return judged, hear(here.api, target, judged.record if judged else own), ""
    except Exception as error:
        return judged, Acceptance(), f"Earlier results and acceptances could not be read: {error}."


def _about(target: Target, run: Run) -> Run:
    commit = run.verdict.commit
    if run.manifest and (shard := run.manifest.shard) and shard.count > 1:
        return _incomplete(run, f"The evidence is only {shard.name}. Publish what mergejudge merge makes of them all.")
    if target.is_judged_by(commit, run.manifest.parents if run.manifest else []):
        return run
    if commit is None and "INCOMPLETE_DATA" in run.verdict.codes:
        return run
    about = f"is about commit {commit[:12]}, not" if commit else "names no commit, so it says nothing about"
    return _incomplete(run, f"The evidence {about} {target.sha[:12]}. Check out the commit under review.")


def _incomplete(run: Run, reason: str) -> Run:
    return Run(verdict=Verdict(colour=Colour.RED, reason=reason, codes=["INCOMPLETE_DATA"]), audit_id=run.audit_id)
