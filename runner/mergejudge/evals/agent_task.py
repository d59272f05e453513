"""One arm of a case: what its agent is given, and under which key its work is kept."""

from dataclasses import replace

from mergejudge.agents.base import AgentTask
from mergejudge.cases.case import Case
from mergejudge.cases.snapshot import Repository
from mergejudge.core.masking import Mask
from mergejudge.skills.skill import Skill


def job_for(case: Case, repository: Repository, mask: Mask) -> AgentTask:
    config = repository.config
    auto_reply = config.auto_reply_for(case.group) if case.kind == "task" else None
    job = AgentTask(case.prompt, case.inputs, case.skill, config.sandbox_for(case.group), mask, case.offered)
    return replace(job, replies=case.replies, auto_reply=auto_reply)


def as_control(job: AgentTask, skill: Skill | None) -> AgentTask:
    """With no skill, or with another version of it."""
    offered = [skill if each == job.skill else each for each in job.offered] if skill else []
    return replace(job, skill=skill, offered=offered, inputs=[found for found in job.inputs if not found.from_skill])


def draws_of(case: Case, repository: Repository, *, is_control: bool = False) -> object:
    """The base's trials have the keys of its own run, so that they are paid for once."""
    return [case.group, case.repeat, is_control, repository.footprints.tools(case.home or "")]
