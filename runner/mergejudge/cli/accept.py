"""mergejudge accept: the action's step for a comment that accepts a YELLOW."""

import typer

from mergejudge.cli.job import JobContext
from mergejudge.cli.publish import conclude
from mergejudge.core.errors import UserError
from mergejudge.github.accepting import find_acceptance, is_command, may_write
from mergejudge.github.api import Api, ApiError
from mergejudge.github.posting import post, posting_warnings
from mergejudge.github.record import Posted, posted_on
from mergejudge.github.rerun import rerun
from mergejudge.github.target import Pull, Target


def accept() -> None:
    """Handle a comment that accepts a YELLOW: update the reports, and re-run the gate's job."""
    context = JobContext()
    job = context.job
    api = context.api
    if not (job.at("issue", "pull_request") and is_command(job.at("comment", "body") or "")):
        context.terminal.say("This comment is not an accept command on a pull request, so there is nothing to do.")
        return
    if api is None:
        raise UserError("GITHUB_TOKEN is not set", "Pass the job's token")
    try:
        # Everything is read from the API and not from the event, so that this job and the gate's job agree.
        pull = Pull.look_up(api, job.at("issue", "number"))
        results = posted_on(api, pull.head)
        target = Target(job=job, sha=pull.head, pull=pull)
        accepted = [_update_result(context, api, target, each) for each in results]
        # A run with a read-only token leaves no result, and must be re-run to read the comment itself.
        is_person = job.at("comment", "user", "type") == "User"
        if any(accepted) or (not results and is_person and may_write(api, job.at("comment", "user", "login"))):
            context.terminal.say(rerun(api, job.workflow_file, pull.head))
        else:
            context.terminal.say("Nothing was accepted.")
    except ApiError as error:
        hint = " The job needs 'actions: write'." if error.status == 403 else ""
        context.warn(f"The gate was not started again: {error}.{hint} Re-run its job by hand.")
        raise typer.Exit(1) from None


def _update_result(context: JobContext, api: Api, target: Target, posted: Posted) -> bool:
    """Returns whether this job's own comment accepted the result. Only that starts a re-run, which costs money."""
    acceptance = find_acceptance(api, target, posted.record)
    context.terminal.show_acceptance(acceptance, None)
    if acceptance.comments:
        result = conclude(target, posted.record, posted.report, acceptance)
        for warning in posting_warnings(post(api, acceptance.comments[0].pull, result), is_outside=False):
            context.warn(warning)
    return any(each.comment == target.job.at("comment", "id") for each in acceptance.accepted)
