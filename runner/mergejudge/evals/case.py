"""One case of an eval file: a task for an agent, or a query that should or should not make it load the skill."""

from collections.abc import Hashable
from functools import cache
from typing import Any, Literal

from mergejudge.cases.case import Case, Role
from mergejudge.cases.critique import evidence_of
from mergejudge.core.text import count, fingerprint, one_line
from mergejudge.evals.unfetched import needed_pointers
from mergejudge.judge.criteria import Criteria
from mergejudge.repo.tree import content_id
from mergejudge.results.case_result import CaseResult
from mergejudge.skills.skill import Skill

_identify = cache(content_id)  # every case of a skill asks about the same files
# An assertion may move in its file, and a matcher's `doubt` is a message of ours.
_NOT_FINGERPRINTED: dict[str, Any] = {"line": True, "matcher": {"doubt"}}


class EvalCase(Case):
    kind: Literal["task", "trigger"] = "task"
    group: str  # its skill's name, or its file's
    group_path: str  # its skill's folder, or its eval file if it has no skill
    skill: Skill | None = None
    offered: list[Skill] = []  # the skills to choose from, if the agent must choose by itself
    replies: list[str] = []  # the user's later messages
    expected_output: str = ""
    notes: list[str] = []  # a reviewer's notes for the judge, from feedback.json
    repeat: int = 0  # how many earlier cases of its skill ask the same
    is_unchanged: bool = False  # it runs only because something near it changed

    @property
    def own_id(self) -> str:
        """The id as it is written in the file."""
        return self.shared_id.removeprefix(f"{self.group}/")

    @property
    def is_trigger(self) -> bool:
        return self.kind == "trigger"

    @property
    def criteria(self) -> Criteria:
        return Criteria(self.prompt, self.assertions, self.expected_output, self.inputs, self.notes)

    @property
    def needed_tools(self) -> list[str]:
        """A trigger query ends when the skill is loaded, before any of them is used."""
        return self.skill.needs if self.skill and not self.is_trigger else []

    @property
    def unfetched_files(self) -> list[str]:
        """Git LFS pointers among the files that its agent would get."""
        files = self.skill.files if self.skill else {}
        given = {name: file for name, file in files.items() if name == "SKILL.md" or not self.is_trigger}
        given |= {each.path: each.source for each in self.inputs if each.origin}
        return needed_pointers(given, files)

    @property
    def roles(self) -> set[Role]:
        return {Role.AGENT} if self.is_trigger else {Role.AGENT, Role.JUDGE}

    @property
    def has_trials(self) -> bool:
        return True

    @property
    def batch(self) -> str:
        return self.shared_id

    @property
    def repeats_matter(self) -> bool:
        return False

    @property
    def settings(self) -> list[tuple[str, str]]:
        replies = [("reply", reply) for reply in self.replies]
        return [("expected output", self.expected_output), *replies, ("skill", self.skill.name if self.skill else "")]

    @property
    def question(self) -> Hashable:
        inputs = frozenset(each.path for each in self.inputs)
        return self.kind, self.prompt, " ".join(self.expected_output.split()), inputs, tuple(self.replies)

    @property
    def needs(self) -> set[str]:
        return {*self.needed_tools, *self.unfetched_files}

    def content_fingerprint(self) -> str | None:
        if not (self.prompt or self.written):  # it stands for a whole file
            return None
        skill = {name: _identify(path) for name, path in (self.skill.files if self.skill else {}).items()}
        inputs = {each.path: _identify(each.source) for each in self.inputs}
        assertions = sorted(each.model_dump_json(exclude=_NOT_FINGERPRINTED) for each in self.assertions)
        asked = [self.prompt, self.replies, self.expected_output, assertions, self.written]
        return fingerprint([asked, inputs, fingerprint(skill)])

    @property
    def summary(self) -> str:
        asked = self.assertions[0].text if self.is_trigger else count(len(self.assertions), "assertion")
        return f"{one_line(asked)}; {super().summary}"

    @property
    def can_be_repaired(self) -> bool:
        """No edit to the repository can affect a prompt that runs without a skill."""
        return bool(self.skill or self.offered)

    def critique(self, failed: CaseResult) -> str:
        skill = f"the skill in {(self.skill and self.group_path) or '.'}/"
        if self.is_trigger:
            advice = f"An agent was offered {skill}: {evidence_of(failed)}. Edit the skill's description."
        else:
            advice = f"An agent with {skill} fell short, so edit the skill. {evidence_of(failed)}"
        return f"{advice} Its task was: {failed.intent}"
