"""Reads what the verdict needs from a manifest and a log, and checks that the two agree.

It accepts our own files, and each of the formats that the tool Forge writes.
"""

import json
import re
from collections import Counter
from typing import Any, Literal

from pydantic import StrictBool, StrictInt, ValidationError, field_validator

from mergejudge.core.errors import Problem
from mergejudge.core.text import encodable, some
from mergejudge.core.values import Value
from mergejudge.results.case_result import CaseResult
from mergejudge.results.manifest import Gap, digest

State = Literal["PASS", "TOLERATED", "SKIPPED", "CONTEXT_GAP", "BLOCKED_DEPENDENCY", "FAIL"]

# From best to worst.
_STATES: dict[str, State] = {
    **dict.fromkeys(("PASS", "PASSED"), "PASS"),
    "TOLERATED": "TOLERATED",
    **dict.fromkeys(("SKIP", "SKIPPED"), "SKIPPED"),
    "CONTEXT_GAP": "CONTEXT_GAP",
    "BLOCKED_DEPENDENCY": "BLOCKED_DEPENDENCY",
    **dict.fromkeys(("FAIL", "FAILED", "ERROR", "CODE_BUG"), "FAIL"),
}
_FORGE_HEADER = re.compile(r"#.*|task_id=.*|driver=.*")
_NOTHING_RAN = re.compile(r"(^|\s)(driver=noop|dry_run=true)(\s|$)", re.IGNORECASE)
_DRY_RUN = "they are from a dry run or the noop driver, which runs nothing"
_LOOKS_LIKE_A_STEP = re.compile(r'^[{\["]|"(status|outcome)"|\}$')


class Incomplete(Exception):
    """The manifest and the log cannot be trusted. The message says why."""


class Line(Value):
    """One step in the log."""

    id: str
    outcome: State
    reason: str = ""
    kind: str = ""


class Claims(Value):
    """What a manifest says about its log."""

    schema_version: Literal[1] = 1
    outcome: Literal["pass", "fail", "yellow", "red_infra"]
    kind: str = ""
    commit: str | None = None
    driver: str | None = None
    dry_run: StrictBool | None = None
    planned: list[str] | None = None
    step_count: StrictInt | None = None
    passed: StrictInt | None = None
    failed: StrictInt | None = None
    skipped: StrictInt | None = None
    log_sha256: str | None = None
    gaps: list[Gap] = []
    problems: list[Problem] = []
    not_evaluated: list[str] = []
    advice: list[CaseResult] = []
    setting: Any = None

    @property
    def is_ours(self) -> bool:
        """Either field is enough, in case the other one is damaged. Forge writes neither."""
        return self.kind == "mergejudge" or "setting" in self.model_fields_set

    @field_validator("outcome", mode="before")
    @classmethod
    def _any_case(cls, outcome: object) -> object:
        return outcome.lower() if isinstance(outcome, str) else outcome


def read_claims(manifest: bytes | None) -> Claims:
    if manifest is None:
        raise Incomplete("the manifest is missing, so the run did not finish")
    try:
        return Claims.model_validate(_object(manifest.decode("utf-8-sig")))
    except ValidationError as error:
        first = error.errors()[0]
        raise Incomplete(f"the manifest's '{first['loc'][0]}' is missing or invalid") from None
    except (ValueError, RecursionError):
        raise Incomplete("the manifest is not valid JSON") from None


def read_lines(log: bytes | None) -> list[Line]:
    if log is None:
        raise Incomplete("the log is missing")
    lines = []
    for number, raw in enumerate(log.splitlines(), 1):
        text = raw.decode("utf-8-sig", errors="replace").strip()
        if _FORGE_HEADER.fullmatch(text) or not _LOOKS_LIKE_A_STEP.search(text):
            if _NOTHING_RAN.search(text):
                raise Incomplete(_DRY_RUN)
            continue
        try:
            lines.append(_line(_object(text), number))
        except (ValueError, RecursionError):
            raise Incomplete(f"line {number} of the log is broken") from None
    return lines


def check_agreement(claims: Claims, lines: list[Line], log: bytes) -> None:
    if claims.dry_run or (claims.driver or "").strip().lower() == "noop":
        raise Incomplete(_DRY_RUN)
    ids = Counter(line.id for line in lines)
    states = Counter(line.outcome for line in lines)
    if repeated := [id_ for id_, times in ids.items() if times > 1]:
        raise Incomplete(f"the log repeats {some(repeated)}")
    if absent := [id_ for id_ in claims.planned or [] if id_ not in ids]:
        raise Incomplete(f"the log has no result for {some(absent)}")
    if claims.planned is not None and len(claims.planned) != len(lines):
        raise Incomplete("the log's steps are not the planned ones")
    if not lines or states["SKIPPED"] == len(lines):
        raise Incomplete("every step was skipped" if lines else "the log has no steps")
    if claims.kind == "mergejudge" and None in (claims.log_sha256, claims.planned):
        raise Incomplete("the manifest is missing its list of planned steps or the log's digest")
    if claims.log_sha256 not in (None, digest(log)):
        raise Incomplete("the log was changed after the manifest was written")
    _check_counts(claims, states)


def _check_counts(claims: Claims, states: Counter[State]) -> None:
    def check(name: str, claimed: int | None, logged: int, slack: int) -> None:
        if claimed is not None and not logged <= claimed <= logged + slack:
            raise Incomplete(f"the manifest says {name} = {claimed}, but the log has {logged}")

    # Forge may count a blocked step as failed or as skipped. Older runs may count a tolerated one as passed.
    undecided = states["BLOCKED_DEPENDENCY"] + states["CONTEXT_GAP"]
    check("step_count", claims.step_count, states.total(), slack=0)
    check("passed", claims.passed, states["PASS"], slack=states["TOLERATED"])
    check("failed", claims.failed, states["FAIL"], slack=undecided)
    check("skipped", claims.skipped, states["SKIPPED"], slack=undecided)


def _object(text: str) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError("a key is repeated")
        return {key: encodable(value) if isinstance(value, str) else value for key, value in pairs}

    value = json.loads(text, object_pairs_hook=without_repeats)
    if not isinstance(value, dict):
        raise ValueError("not an object")
    return value


def _line(record: dict[str, Any], number: int) -> Line:
    id_ = record.get("stepId", record.get("id"))
    outcomes = [str(record[key]).strip().upper() for key in ("outcome", "status") if key in record]
    if not isinstance(id_, str | int) or id_ == "" or not outcomes:
        raise Incomplete(f"line {number} of the log has no step id or no outcome")
    if "VALIDATED" in outcomes:
        raise Incomplete(_DRY_RUN)
    if unknown := [outcome for outcome in outcomes if outcome not in _STATES]:
        raise Incomplete(f"line {number} of the log has the unknown outcome {unknown[0][:40]}")
    state = _STATES[max(outcomes, key=list(_STATES).index)]
    reason = next((record[key] for key in ("reason", "error", "message") if isinstance(record.get(key), str)), "")
    if state == "SKIPPED" and reason == "dependency_not_passed":  # a fixed code of Forge's
        state = "BLOCKED_DEPENDENCY"
    return Line(id=str(id_), outcome=state, reason=reason, kind=str(record.get("surface", "")))
