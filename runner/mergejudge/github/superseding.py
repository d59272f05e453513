"""A run whose pull request has moved on leaves the posting to the newer run."""

from typing import TYPE_CHECKING

from mergejudge.core.nested import at
from mergejudge.github.api import Api, ApiError
from mergejudge.github.posting import set_status
from mergejudge.github.record import Record, posted_like
from mergejudge.github.rerun import runs_on
from mergejudge.github.target import Target

if TYPE_CHECKING:
    from github.WorkflowRun import WorkflowRun

_EDITABLE = (("title",), ("body",), ("base", "ref"))


def superseded_by(api: Api, target: Target, own: Record) -> str | None:
    if target.pull is None:
        return None
    number, then = target.pull.number, target.job.at("pull_request")
    now = api.get(lambda repo: repo.get_pull(number).raw_data)
    if now["head"]["sha"] != target.sha:
        return "a newer push"
    # Whatever starts another run on this commit also updates the pull request.
    if not then or (at(now, "updated_at") == at(then, "updated_at") and not own.is_incomplete):
        return None
    is_edited = any((at(now, *field) or "") != (at(then, *field) or "") for field in _EDITABLE)
    return "a newer run on this commit" if _has_newer_run(api, target, own, is_edited=is_edited) else None


def may_still_pass(api: Api, target: Target, own: Record) -> bool:
    """Teams require the job itself, so a superseded run must not leave it green over a newer result."""
    assert target.pull
    number = target.pull.number
    now = api.get(lambda repo: repo.get_pull(number).raw_data)
    if now["head"]["sha"] != target.sha:
        return True
    posted = posted_like(api, own, target.sha)
    is_overruled = posted and posted.record.stamp.run_id > target.job.run_id and posted.record.exit_code
    return not is_overruled and at(now, "base", "ref") == target.job.at("pull_request", "base", "ref")


def withdraw_pass(api: Api, target: Target, own: Record) -> None:
    """The newer run may never post, so an older run's pass must not outlive this run's failure."""
    statuses = api.listed("statuses", lambda repo: repo.get_commit(target.sha).get_statuses())
    latest = next((each for each in statuses if each.context.lower() == own.status_name.lower()), None)
    if latest is None or latest.state != "success":
        return
    run_id = (latest.target_url or "").rpartition("/")[2]
    if not (run_id.isdecimal() and int(run_id) > target.job.run_id):
        api.retrying(lambda: set_status(api, own, "pending", "Waiting for a newer run", target.job.run_url))


def _has_newer_run(api: Api, target: Target, own: Record, *, is_edited: bool) -> bool:
    """One that has ended counts only if it posted: it may have been skipped or cancelled."""
    posted = posted_like(api, own, target.sha)
    posted_by = posted.record.stamp.run_id if posted else 0
    try:
        runs = runs_on(api, target.job.workflow_file, target.sha)
    except ApiError:  # without 'actions: read', the edit is the only sign of the run that it started
        return is_edited and (own.is_incomplete or posted_by > target.job.run_id)
    newer = (run for run in runs if run.id > target.job.run_id and _is_for(run, target))
    return any(run.status != "completed" or run.id == posted_by for run in newer)


def _is_for(run: "WorkflowRun", target: Target) -> bool:
    """One branch can have several pull requests. GitHub names none for a fork's run."""
    numbers = [pull.number for pull in run.pull_requests or ()]
    return not numbers or (target.pull is not None and target.pull.number in numbers)
