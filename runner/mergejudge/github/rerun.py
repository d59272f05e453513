"""Starts a pull request's gate again, since only its own job satisfies a required check."""

from urllib.parse import quote

from mergejudge.github.api import Api


def rerun(api: Api, workflow_file: str, head: str) -> str:
    """Returns what was done."""
    runs = api.get(f"actions/workflows/{quote(workflow_file)}/runs", head_sha=head, event="pull_request")
    newest = max(runs["workflow_runs"], key=lambda run: run["id"], default=None)
    if newest is None:
        return "This commit has no run of the workflow to start again."
    if newest["status"] != "completed":
        return "The gate is running, and reads the comments when it ends."
    if newest["conclusion"] == "success":
        return "The gate's job has passed already."
    api.send("POST", f"actions/runs/{newest['id']}/rerun-failed-jobs")
    return "The gate's job was started again."
