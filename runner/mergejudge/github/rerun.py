"""Re-runs a pull request's gate, because only the pull request's own job can satisfy a required check."""

import time
from functools import partial
from typing import TYPE_CHECKING

from mergejudge.github.api import Api, ApiError, raw_request

if TYPE_CHECKING:
    from github.WorkflowRun import WorkflowRun

# A workflow cannot be re-run until all its jobs have ended. These seconds add up to ten minutes.
PAUSES = (1, 4, 10, 15, *[30] * 19, 0)


def runs_on(api: Api, workflow_file: str, head: str) -> list["WorkflowRun"]:
    """The first page of the workflow's pull_request runs on this commit."""
    return api.get(
        lambda repo: list(repo.get_workflow(workflow_file).get_runs(event="pull_request", head_sha=head).get_page(0))
    )


def rerun(api: Api, workflow_file: str, head: str) -> str:
    """Returns a message that says what was done."""
    for pause in PAUSES:
        newest = max(runs_on(api, workflow_file, head), key=lambda run: run.id, default=None)
        if newest is None:
            return "This commit has no run of the workflow to start again."
        if newest.conclusion == "success":
            return "The gate's job has passed."
        if newest.status == "completed":
            # PyGithub's own method does not say why it failed.
            api.retrying(partial(api.send, raw_request("POST", f"actions/runs/{newest.id}/rerun-failed-jobs")))
            return "The gate's job was started again."
        time.sleep(pause)
    raise ApiError("the workflow is still running")
