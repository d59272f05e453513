"""mergejudge accept"""

import typer

from mergejudge.cli.job import InJob
from mergejudge.cli.publish import conclude
from mergejudge.core.errors import UserError
from mergejudge.github.accepting import hear, is_command, may_write
from mergejudge.github.api import Api, ApiError
from mergejudge.github.posting import explain, post
from mergejudge.github.record import Posted, posted_on
from mergejudge.github.rerun import rerun
from mergejudge.github.target import Pull, Target


def accept() -> None:
    """Answer a comment that accepts a YELLOW: update the reports, and start the gate's job again."""
    here = InJob()
    job, api = here.job, here.api
    if not (job.at("issue", "pull_request") and is_command(job.at("comment", "body") or "")):
        here.terminal.say("This is no comment that accepts a pull request's gaps.")
        return
    if api is None:
        raise UserError("GITHUB_TOKEN is not set", "Pass the job's token")
    try:
        # The whole answer comes from the API, so that this job and the gate's own cannot disagree.
        pull = Pull.look_up(api, job.at("issue", "number"))
        results = posted_on(api, pull.head)
        opened = [_reconsider(here, api, Target(job=job, sha=pull.head, pull=pull), each) for each in results]
        # A run with a read-only token leaves no result, and must hear the comment itself.
        is_person = job.at("comment", "user", "type") == "User"
        if any(opened) or (not results and is_person and may_write(api, job.at("comment", "user", "login"))):
            here.terminal.say(rerun(api, job.workflow_file, pull.head))
        else:
            here.terminal.say("Nothing was accepted.")
    except ApiError as error:
        hint = " The job needs 'actions: write'." if error.status == 403 else ""
        here.warn(f"The gate was not started again: {error}.{hint} Re-run its job by hand.")
        raise typer.Exit(1) from None


def _reconsider(here: InJob, api: Api, target: Target, posted: Posted) -> bool:
    record, hearing = posted.record, hear(api, target, posted.record)
    here.terminal.show_hearing(hearing, None)
    if hearing.words:
        result = conclude(target, record, posted.report, hearing)
        for fault in explain(post(api, hearing.words[0].pull, result), is_outside=False):
            here.warn(fault)
    # Only the acceptance itself starts a run, which costs money.
    return any(word.comment == target.job.at("comment", "id") for word in hearing.accepted)
