"""What agents made and judges decided, under keys that hold all that could change it. Only results are kept."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from mergejudge.agents.base import Agent, AgentTask
from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.errors import Blocked
from mergejudge.core.masking import Mask, Placeholders
from mergejudge.core.text import fingerprint
from mergejudge.core.threads import in_thread
from mergejudge.core.values import Value
from mergejudge.judge.author import derive
from mergejudge.judge.panel import Grading, JudgePanel
from mergejudge.judge.voter import JudgeInput, Look
from mergejudge.llm.model import Model
from mergejudge.results.goal import Derived
from mergejudge.results.grades import Grade
from mergejudge.sandbox.archive import mode_of
from mergejudge.sandbox.provider import Sandboxes
from mergejudge.trials.cache_store import CacheStore

MAX_RULINGS = 20  # for one question: each is about another state of what the judge looked at

V = TypeVar("V", bound=Value)


class _Ruling(Value):
    grades: list[Grade] = []
    replies: list[str] = []
    looks: list[list[Look]] = []

    def stands(self, judge_input: JudgeInput) -> bool:
        readings = ((judge_input.reading(), looks) for looks in self.looks)
        return all(look.is_unchanged(reading) for reading, looks in readings for look in looks)


class _Rulings(Value):
    newest_first: list[_Ruling] = []


class ResultCache:
    """A `sample` tells apart the draws of one thing: by its case, trial and attempt."""

    def __init__(self, store: CacheStore, sandboxes: Sandboxes, passed: Mapping[str, str], mask: Mask) -> None:
        self.hits = 0
        self._store, self._sandboxes, self._passed, self._mask = store, sandboxes, dict(passed), mask
        # Matchers read the work as it was, and no secret may be stored.
        self._placeholders = Placeholders(passed.values())
        self._state = cache(_state)

    async def run_agent(self, agent: Agent, job: AgentTask, sample: object, obstacle: str | None = None) -> AgentOutput:
        """`obstacle` says why no new work may be made. Raises NoResult."""
        key = self._key(agent.identity, self._described(job), sample) if self._store.is_on else None
        kept = self._recall(key, AgentOutput)
        if kept and (not kept.image or kept.image == await self._sandboxes.identify(job.sandbox.image)):
            self.hits += 1
            return self._placeholders.restore(kept)
        if obstacle:
            raise Blocked(obstacle)
        started = time.monotonic()
        work = (await agent.attempt(job)).model_copy(update={"duration_ms": round((time.monotonic() - started) * 1000)})
        is_silent = work.empty and not work.tool_calls  # which is as likely an outage
        if not is_silent and not self._may_rest_on_the_outside(agent, job, work):
            self._keep_work(key, work)
        return work

    async def grade(
        self, panel: JudgePanel, sample: object, judge_input: JudgeInput, assertions: Sequence[str]
    ) -> Grading:
        """A grade holds all its votes. Only the assertions that have none yet go to the jury."""
        seats = [model.identity for model in panel.models]
        asked = [judge_input.question(assertions, ()), [each.base64 for each in judge_input.attachments]]
        key = self._key(seats if any(seats) else None, panel.quorum, asked, sample)
        rulings, kept = (self._recall(key, _Rulings) or _Rulings()).newest_first, _Ruling()
        for ruling in rulings:
            if not ruling.looks or await in_thread(lambda: ruling.stands(judge_input)):  # noqa: B023
                kept, self.hits = ruling, self.hits + 1
                break
        grades = {grade.text: grade for grade in kept.grades}
        missing = [text for text in assertions if text not in grades]
        fresh = await panel.decide(judge_input, missing) if missing else Grading([])
        replies = [*kept.replies, *fresh.replies]
        if decided := [grade for grade in fresh.grades if grade.outcome != "unknown"]:
            ruling = _Ruling(grades=[*kept.grades, *decided], replies=replies, looks=[*kept.looks, *fresh.looks])
            others = [each for each in rulings if each is not kept]
            self._keep(key, _Rulings(newest_first=[ruling, *others][:MAX_RULINGS]))
        grades |= {grade.text: grade for grade in fresh.grades}
        return Grading([grades[text] for text in assertions], fresh.error, replies)

    async def derive_checks(self, goal: str, model: Model) -> Derived:
        """Raises NoResult."""
        if kept := self._recall(key := self._key(model.identity, "derive", goal), Derived):
            self.hits += 1
            return kept
        self._keep(key, derived := await derive(goal, model))
        return derived

    def _may_rest_on_the_outside(self, agent: Agent, job: AgentTask, work: AgentOutput) -> bool:
        """No key can hold what a service answered. The local sandbox cannot keep a program from the network."""
        is_a_local_program = self._sandboxes.kind == "local" and agent.tools is None
        return work.image is not None and (job.sandbox.network or is_a_local_program)

    def _described(self, job: AgentTask) -> object:
        last = job.previous
        skills = [
            [skill.folder_name, skill.instructions, {name: self._state(path) for name, path in skill.files.items()}]
            for skill in job.installed
        ]
        return [
            [job.prompt, job.replies, job.auto_reply, job.critique, job.lists_inputs],
            [(found.path, self._state(found.source)) for found in job.inputs],
            [skills, bool(job.offered), sorted(job.watched)],
            last and [last.said, {name: hashlib.sha256(content).hexdigest() for name, content in last.files.items()}],
            [self._sandboxes.kind, job.sandbox.model_dump(), self._passed],
        ]

    def _key(self, who: object, *what: object) -> str | None:
        return fingerprint([_own_code(), who, what]) if who and self._store.is_on else None

    def _recall(self, key: str | None, kind: type[V]) -> V | None:
        with suppress(ValueError):
            return kind.model_validate_json(content) if key and (content := self._store.get(key)) else None
        return None

    def _keep_work(self, key: str | None, work: AgentOutput) -> None:
        """Not if a secret is left in it, as in an archive: masked, it might be graded otherwise."""
        if key:
            hidden = self._placeholders.hide(work)
            if self._mask(hidden) == hidden and self._placeholders.restore(hidden) == work:
                self._store.put(key, hidden.model_dump_json().encode())

    def _keep(self, key: str | None, value: Value) -> None:
        if key:
            self._store.put(key, self._mask(value).model_dump_json().encode())


def _state(file: Path) -> str:
    if file.is_symlink():
        return f"link {file.readlink()}"
    with file.open("rb") as stream:
        return f"{hashlib.file_digest(stream, 'sha256').hexdigest()} {mode_of(file)}"


@cache
def _own_code() -> str:
    """Another prompt, tool or rule of ours gives other results."""
    package = Path(__file__).parent.parent
    files = sorted(file for kind in ("*.py", "*.j2") for file in package.rglob(kind))
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()
