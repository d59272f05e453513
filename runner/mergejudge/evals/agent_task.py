"""Builds the task that an agent is given for a case, and the key under which its output is cached."""

from dataclasses import replace

from mergejudge.agents.base import AgentTask
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.masking import Mask
from mergejudge.evals.case import EvalCase
from mergejudge.evals.footprint import footprints_of


def task_for(case: EvalCase, snapshot: Snapshot, mask: Mask) -> AgentTask:
    config = snapshot.config
    auto_reply = None if case.is_trigger else config.auto_reply_for(case.group)
    task = AgentTask(case.prompt, case.inputs, case.skill, config.sandbox_for(case.group), mask, case.offered)
    return replace(task, replies=case.replies, auto_reply=auto_reply)


def sample_key(case: EvalCase, snapshot: Snapshot, *, is_control: bool = False) -> object:
    """The base has the key that it had in its own run, so that its trials can be reused."""
    return [case.group, case.repeat, is_control, footprints_of(snapshot).tools(case.group_path)]
