"""One arm of a case: what its agent is given, and under which key its work is kept."""

from dataclasses import replace

from mergejudge.agents.base import AgentTask
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.masking import Mask
from mergejudge.evals.case import EvalCase
from mergejudge.evals.footprint import footprints_of


def task_for(case: EvalCase, snapshot: Snapshot, mask: Mask) -> AgentTask:
    config = snapshot.config
    auto_reply = None if case.is_trigger else config.auto_reply_for(case.group)
    job = AgentTask(case.prompt, case.inputs, case.skill, config.sandbox_for(case.group), mask, case.offered)
    return replace(job, replies=case.replies, auto_reply=auto_reply)


def sample_key(case: EvalCase, snapshot: Snapshot, *, is_control: bool = False) -> object:
    """The base's trials have the keys of its own run, so that they are paid for once."""
    return [case.group, case.repeat, is_control, footprints_of(snapshot).tools(case.home)]
