"""The manifest of a run: what was planned, how it was run, and a digest of the log.

Its basic fields are those that the tool Forge writes.
"""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

from mergejudge.core.errors import Problem
from mergejudge.core.values import FailOn, Healed, Outcome, Value
from mergejudge.llm.failures import ModelError
from mergejudge.llm.usage import Usage
from mergejudge.results.case_result import CaseResult
from mergejudge.results.goal import Derived
from mergejudge.results.repair import Repair
from mergejudge.results.shards import Shard

MANIFEST_FILE = "qa/semantic-eval-manifest.json"
LOG_FILE = "qa/semantic-eval-run.log"
VERDICT_FILE = "verdict.json"
RUBRIC_CHANGED = "RUBRIC_CHANGED"
HEALED = "HEALED"


class Gap(Value):
    """A reason why the run is not GREEN, other than the outcome of a step."""

    code: str
    reason: str
    step: str | None = None
    file: str | None = None
    line: int | None = None
    before: list[str] = []
    after: list[str] = []
    fingerprint: str = ""  # of the content that it is about

    @property
    def weakens_the_gate(self) -> bool:
        """A base that cannot be read has the same code, since it could hide a weakening, but points at no edit."""
        return self.code == RUBRIC_CHANGED and bool(self.file or self.before or self.after)


class Waived(Value):
    id: str
    reason: str


class Spend(Value):
    """The calls to one model."""

    model: str
    calls: int
    usage: Usage
    cost_usd: float | None
    errors: list[ModelError] = []


class Setting(Value):
    """How the run was made. Every report shows it."""

    agent: str | None = None
    judge: str | None = None
    sandbox: str | None = None
    only: list[str] = []
    keyless: bool = False
    healed: Healed = Healed.YELLOW
    fail_on: FailOn = FailOn.YELLOW
    notes: list[str] = []


class Manifest(Value):
    schema_version: Literal[1] = 1
    kind: Literal["mergejudge"] = "mergejudge"
    task_id: str
    recorded_at: str
    outcome: Literal["pass", "fail", "yellow"]
    started_at: str = ""
    commit: str | None
    parents: list[str] = []
    prefix: str = ""  # the root's path in the repository
    head_lines: dict[str, dict[int, int]] = {}  # file -> line in GitHub's test merge -> line in the head commit
    planned: list[str]
    step_count: int
    passed: int
    failed: int
    gaps: list[Gap] = []
    subjects: dict[str, str] = {}  # step that neither passed nor failed -> fingerprint of the content it tests
    problems: list[Problem] = []
    waived: list[Waived] = []
    affected: dict[str, str] = {}  # with a base: skill -> why it ran
    unaffected: list[str] = []
    not_evaluated: list[str] = []  # changed skills that have no case
    on_base_too: list[str] = []  # the files and cases that the base branch cannot read or run either
    shard: Shard | None = None
    own_checks: list[str] = []  # checks that the change itself adds: they can fail it, but not make it GREEN
    derived: Derived | None = None
    advice: list[CaseResult] = []  # derived checks that do not change the verdict
    repair: Repair | None = None
    run_log_path: str = LOG_FILE
    log_sha256: str
    setting: Setting = Setting()
    spend: list[Spend] = []
    cache_hits: int = 0
    duration_ms: int = 0

    @property
    def model_errors(self) -> set[ModelError]:
        return {error for each in self.spend for error in each.errors}


def overall(steps: Sequence[CaseResult], gaps: Sequence[Gap]) -> Literal["pass", "fail", "yellow"]:
    outcomes = {step.outcome for step in steps}
    if Outcome.FAIL in outcomes:
        return "fail"
    return "pass" if outcomes and all(each.opens_the_gate for each in outcomes) and not gaps else "yellow"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def now(timespec: str = "seconds") -> str:
    return datetime.now(UTC).isoformat(timespec=timespec).replace("+00:00", "Z")
