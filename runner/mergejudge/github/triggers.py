"""Finds out which events the repository's workflows handle, so that a report gives only advice that works there."""

import re
from typing import Any

from mergejudge.core.nested import at
from mergejudge.github.workflows import Workflows
from mergejudge.guard.workflow_inputs import read_workflow

_ON_COMMENTS = re.compile(r"github\.event\.(issue|comment)\b|== *'issue_comment'")


def answers_comments(default: Workflows, path: str) -> bool:
    """GitHub runs a comment's workflow from the default branch, and our step there re-runs only that workflow."""
    workflow = read_workflow(default.texts.get(path, ""), path)
    events = workflow.get("on") or []
    if "issue_comment" not in ([events] if isinstance(events, str) else events):
        return False
    steps = (step for step in default.steps if step.workflow == path and not step.remote)
    return any(_can_rerun(workflow, at(workflow, "jobs", step.job), step.condition) for step in steps)


def can_be_dispatched(default: Workflows, path: str) -> bool:
    """GitHub refuses an input that the default branch's workflow does not declare."""
    inputs = at(read_workflow(default.texts.get(path, ""), path), "on", "workflow_dispatch", "inputs")
    has_gate = any(step.workflow == path for step in default.steps)
    return has_gate and isinstance(inputs, dict) and inputs.keys() >= {"pr", "sha"}


def _can_rerun(workflow: dict[str, Any], job: Any, step_condition: str) -> bool:
    if not isinstance(job, dict):  # the job is in a reusable workflow
        return False
    permissions = job.get("permissions", workflow.get("permissions"))
    may_rerun = permissions == "write-all" or at(permissions, "actions") == "write"
    return may_rerun and all(_ON_COMMENTS.search(str(each)) for each in (job.get("if"), step_condition) if each)
