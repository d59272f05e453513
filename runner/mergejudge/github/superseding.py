"""Finds out whether a newer push or run has superseded this run, which then leaves the posting to the newer one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from mergejudge.core.nested import at
from mergejudge.github.api import Api, ApiError
from mergejudge.github.posting import set_status
from mergejudge.github.record import Record, posted_for_gate
from mergejudge.github.rerun import runs_on
from mergejudge.github.target import Target

if TYPE_CHECKING:
    from github.WorkflowRun import WorkflowRun

_EDITABLE_FIELDS = (("title",), ("body",), ("base", "ref"))


@dataclass(frozen=True)
class Superseded:
    has_new_head: bool
    has_new_base_branch: bool

    @property
    def by(self) -> str:
        return "a newer push" if self.has_new_head else "a newer run on this commit"


def check_superseded(api: Api, target: Target, own: Record) -> Superseded | None:
    if target.pull is None:
        return None
    number = target.pull.number
    at_start = target.job.at("pull_request")
    now = api.get(lambda repo: repo.get_pull(number).raw_data)
    superseded = Superseded(
        has_new_head=now["head"]["sha"] != target.sha,
        has_new_base_branch=at(now, "base", "ref") != at(at_start, "base", "ref"),
    )
    if superseded.has_new_head:
        return superseded
    # Whatever starts another run on this commit also updates the pull request.
    if not at_start or (at(now, "updated_at") == at(at_start, "updated_at") and not own.is_incomplete):
        return None
    is_edited = any((at(now, *field) or "") != (at(at_start, *field) or "") for field in _EDITABLE_FIELDS)
    return superseded if _has_newer_run(api, target, own, is_edited=is_edited) else None


def may_still_pass(api: Api, target: Target, own: Record, superseded: Superseded) -> bool:
    """The job itself can be a required check, so a superseded run must not pass it if its result no longer holds."""
    if superseded.has_new_head:
        return True
    posted = posted_for_gate(api, own, target.sha)
    newer_run_failed = posted and posted.record.stamp.run_id > target.job.run_id and posted.record.exit_code != 0
    return not newer_run_failed and not superseded.has_new_base_branch


def withdraw_pass(api: Api, target: Target, own: Record) -> None:
    """Sets an older run's passing status back to pending. This run failed, and the newer run may never post."""
    statuses = api.listed("statuses", lambda repo: repo.get_commit(target.sha).get_statuses())
    latest = next((each for each in statuses if each.context.lower() == own.status_name.lower()), None)
    if latest is None or latest.state != "success":
        return
    run_id = (latest.target_url or "").rpartition("/")[2]
    is_from_newer_run = run_id.isdecimal() and int(run_id) > target.job.run_id
    if not is_from_newer_run:
        api.retrying(lambda: set_status(api, own, "pending", "Waiting for a newer run", target.job.run_url))


def _has_newer_run(api: Api, target: Target, own: Record, *, is_edited: bool) -> bool:
    """A run that has ended counts only if it posted a verdict, because it may have been skipped or cancelled."""
    posted = posted_for_gate(api, own, target.sha)
    posted_by = posted.record.stamp.run_id if posted else 0
    try:
        runs = runs_on(api, target.job.workflow_file, target.sha)
    except ApiError:  # without 'actions: read', an edit is the only sign that another run was started
        return is_edited and (own.is_incomplete or posted_by > target.job.run_id)
    newer = (run for run in runs if run.id > target.job.run_id and _is_for(run, target))
    return any(run.status != "completed" or run.id == posted_by for run in newer)


def _is_for(run: "WorkflowRun", target: Target) -> bool:
    """One branch can have several pull requests. For a fork's run, GitHub names none."""
    numbers = [pull.number for pull in run.pull_requests or ()]
    return not numbers or (target.pull is not None and target.pull.number in numbers)
