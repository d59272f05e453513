"""Starts a pull request's gate again, since only its own job satisfies a required check."""

import time
from functools import partial
from urllib.parse import quote

from mergejudge.github.api import Api, ApiError

# A run cannot be started again until all its jobs have ended. Ten minutes in all.
PAUSES = (1, 4, 10, 15, *[30] * 19, 0)


def rerun(api: Api, workflow_file: str, head: str) -> str:
    """Returns what was done."""
    for pause in PAUSES:
        runs = api.get(f"actions/workflows/{quote(workflow_file)}/runs", head_sha=head, event="pull_request")
        newest = max(runs["workflow_runs"], key=lambda run: run["id"], default=None)
        if newest is None:
            return "This commit has no run of the workflow to start again."
        if newest["conclusion"] == "success":
            return "The gate's job has passed."
        if newest["status"] == "completed":
            api.retrying(partial(api.send, "POST", f"actions/runs/{newest['id']}/rerun-failed-jobs"))
            return "The gate's job was started again."
        time.sleep(pause)
    raise ApiError("the workflow is still running")
