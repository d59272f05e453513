"""The record that a run leaves on GitHub for later runs.

It is kept in the check run, which only Apps can write, and not in the comment, which people can edit.
"""

import base64
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from mergejudge.core.errors import Problem
from mergejudge.core.text import fingerprint
from mergejudge.core.values import Colour, Value
from mergejudge.github.api import Api
from mergejudge.github.target import Target
from mergejudge.results.acceptance import healed_regressions, intended_gaps, open_gaps, token_for
from mergejudge.results.folder import Run
from mergejudge.results.goal import Derived
from mergejudge.results.manifest import RUBRIC_CHANGED, Setting, now
from mergejudge.results.next_step import NextStep

MAX_BYTES = 65_000  # of a check's text


class Stamp(Value):
    """What is needed to tell which of two runs should be shown."""

    head: str
    run_id: int
    started_at: str
    only: list[str]
    keyless: bool

    def outranks(self, other: "Stamp") -> bool:
        if self.head != other.head:  # a re-run starts late, but keeps its id
            return (self.run_id, self.started_at) > (other.run_id, other.started_at)
        return self._rank > other._rank

    @property
    def _rank(self) -> tuple[bool, bool, str]:
        """A complete run beats a partial one, then a run with a key beats one without, then the later one wins."""
        return not self.only, not self.keyless, self.started_at


class Setup(Value):
    """What fetch learned from the workflows. With the defaults, a report gives advice that suits any workflow."""

    answers_comments: bool = False
    can_be_dispatched: bool = False
    is_new: bool = False  # the change installs the gate
    ignored_inputs: list[Problem] = []


class Record(Value):
    schema_version: int = 1
    name: str
    stamp: Stamp
    colour: Colour
    reason: str
    codes: list[str]
    next_steps: list[NextStep] = []
    exit_code: int  # before any acceptance
    token: str | None
    gaps: list[str]
    accepted_gaps: list[str] = []
    regressions: list[str] = []  # those of the gaps where a retry healed a proven regression
    intended: list[str] = []  # the findings that would be gaps without the description
    loosened: list[str] = []  # the inputs that kept the base branch's value
    setup: Setup = Setup()
    self_accept: bool
    derived: Derived | None = None
    annotations: str = ""  # the fingerprint of the check run's annotations

    @classmethod
    def of(cls, run: Run, target: Target, name: str, exit_code: int, only: list[str], *, self_accept: bool) -> Self:
        """`only` is used if the run left no manifest."""
        setting = run.manifest.setting if run.manifest else Setting(only=only, keyless=target.is_restricted)
        gaps = open_gaps(run)
        started_at = (run.manifest and run.manifest.started_at) or now("milliseconds")
        return cls(
            name=name,
            stamp=Stamp(
                head=target.sha,
                run_id=target.job.run_id,
                started_at=started_at,
                only=setting.only,
                keyless=setting.keyless,
            ),
            colour=run.verdict.colour,
            reason=run.verdict.reason,
            codes=run.verdict.codes,
            exit_code=exit_code,
            token=token_for(gaps) if gaps else None,
            gaps=gaps,
            regressions=healed_regressions(run),
            intended=intended_gaps(run),
            self_accept=self_accept,
            derived=run.manifest.derived if run.manifest else None,
        )

    @property
    def check_name(self) -> str:
        """This is not just "mergejudge", because the job itself probably has that name."""
        details = ", ".join(filter(None, (self.name, "partial" if self.stamp.only else "")))
        return f"mergejudge verdict ({details})" if details else "mergejudge verdict"

    @property
    def status_name(self) -> str:
        return f"mergejudge/{self.name or 'gate'}"

    @property
    def is_incomplete(self) -> bool:
        return "INCOMPLETE_DATA" in self.codes

    @property
    def lacks_a_key(self) -> bool:
        return self.stamp.keyless and "BLOCKED_DEPENDENCY" in self.codes

    @property
    def gaps_to_accept(self) -> list[str]:
        """The gaps that an acceptance on this commit covers, or would cover."""
        return self.accepted_gaps or self.gaps

    def as_marker(self) -> str:
        """The record as an HTML comment. The long fields are dropped if it would not fit in a check run."""
        shorter = self.model_copy(update={"gaps": [], "accepted_gaps": [], "regressions": []})
        forms = (to_marker("record", each) for each in (self, shorter, shorter.model_copy(update={"derived": None})))
        return next((form for form in forms if len(form) <= MAX_BYTES), "")


@dataclass(frozen=True)
class Posted:
    check_id: int
    record: Record
    report: str


def posted_on(api: Api, sha: str) -> list[Posted]:
    """The newest result of each gate on a commit."""
    newest: dict[str, Posted] = {}
    checks = api.listed(f"checks of {sha}", lambda repo: repo.get_commit(sha).get_check_runs(filter="all"))
    for check in sorted(checks, key=lambda check: check.id):
        with suppress(ValueError):
            record = Record.model_validate_json(from_marker("record", check.output.text or ""))
            other = newest.get(record.check_name)
            is_ours = check.name == record.check_name and sha == record.stamp.head
            if is_ours and not (other and other.record.stamp.outranks(record.stamp)):
                newest[record.check_name] = Posted(check.id, record, check.output.summary or "")
    return list(newest.values())


def posted_for_gate(api: Api, record: Record, sha: str) -> Posted | None:
    """The newest result on a commit from the same gate as `record`."""
    return next((each for each in posted_on(api, sha) if each.record.check_name == record.check_name), None)


def maintainers_run(api: Api, own: Record) -> Posted | None:
    """The result that a run with no API key adopts, unless it found a failure or a weakening of its own."""
    if not own.stamp.keyless or own.colour is Colour.RED:
        return None
    found = posted_for_gate(api, own, own.stamp.head)
    if not found or found.record.stamp.keyless or found.record.stamp.only != own.stamp.only:
        return None
    unseen = {gap for gap in own.gaps if gap.startswith(RUBRIC_CHANGED)} - set(found.record.gaps)
    return None if unseen and found.record.colour is not Colour.RED else found


def gate_name(name: str, matrix: Any) -> str:
    """Makes the name safe for a marker and a check run. A changed name gets a hash, so that names stay distinct."""
    name = name or _matrix_values(matrix)
    plain = " ".join(re.findall(r"[\w./]+(?:-[\w./]+)*", name, re.ASCII))[:60]
    return plain if plain == name.strip() else f"{plain} {fingerprint(name)[:6]}".strip()


def _matrix_values(matrix: Any) -> str:
    if isinstance(matrix, dict | list):
        return " ".join(map(_matrix_values, matrix.values() if isinstance(matrix, dict) else matrix))
    return "" if matrix is None else str(matrix)


def to_marker(kind: str, value: Value) -> str:
    return f"<!-- mergejudge-{kind} {base64.b64encode(value.model_dump_json().encode()).decode()} -->"


def from_marker(kind: str, text: str) -> bytes:
    found = re.match(rf"<!-- mergejudge-{kind} ([\w+/=]+) -->", text)
    return base64.b64decode(found[1]) if found else b""
