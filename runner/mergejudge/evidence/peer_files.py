"""A run in the words of two other tools: loopy-loop's signals, and eval-banana's report."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from mergejudge.domain import BackstopResult, Case, Colour, Label, Outcome, Step
from mergejudge.evidence.folder import Run, RunFolder
from mergejudge.evidence.manifest import Manifest
from mergejudge.llm.family import bare_name

REPORT_FILE = "report.json"
_STATUSES = {Outcome.PASS: "passed", Outcome.FAIL: "failed", Outcome.TOLERATED: "failed"}


def write_signals(folder: RunFolder, run: Run) -> None:
    manifest, reason = run.manifest, run.verdict.reason
    is_whole = manifest is not None and not manifest.setting.only
    still_fails = any(step.trials and step.trials.label is Label.PRE_EXISTING for step in run.steps)
    is_green = run.verdict.colour is Colour.GREEN and is_whole and not still_fails
    folder.write("goal_check.json", {"schema_version": 1, "goal_met": is_green, "reason": reason})
    is_met = is_green and manifest is not None and _is_supported(run.steps, manifest)
    if is_green and not is_met:
        reason += " Neither tests nor two different judges support that, so it is evidence and no more."
    state = {"state": "stopped", "stop_reason": "goal_met"} if is_met else {"state": "running", "stop_reason": None}
    folder.write("control.json", {"schema_version": 1, **state, "reason": reason})


def write_report(folder: RunFolder, run: Run, cases: Sequence[Case], root: Path) -> None:
    if run.manifest and (checks := {case.id: case for case in cases if case.check}):
        results = [_check_result(checks[step.id], step, root) for step in run.steps if step.id in checks]
        folder.write(REPORT_FILE, report(run.manifest, results, len(checks), root, folder.path))


def _is_supported(steps: Sequence[Step], manifest: Manifest) -> bool:
    settled = [step for step in steps if step.id not in manifest.own_checks]
    grades = [grade for step in settled for grade in step.first_grades]
    twice_judged = all(
        grade.outcome == "pass" and (grade.computed or len({*map(bare_name, grade.judges)}) > 1) for grade in grades
    )
    has_tests = any(step.id.startswith("backstop/") for step in settled)  # script checks have that surface too
    return has_tests or (twice_judged and any(grade.judges for grade in grades))


def _check_result(case: Case, step: Step, root: Path) -> dict[str, Any]:
    assert case.check
    status = _STATUSES.get(step.outcome, "error")
    script = step.result if isinstance(step.result, BackstopResult) else BackstopResult()
    ended = datetime.fromisoformat(step.recorded_at)
    return {
        "check_id": case.id.removeprefix("check/").replace("/", "-"),
        "check_type": "harness_judge" if case.check.is_judged else "deterministic",
        "check_definition_sha256": case.check.digest,
        "description": step.intent,
        "source_path": str(root / case.file) if case.file else "",
        "tags": case.check.tags,
        "status": status,
        "score": int(status == "passed"),
        "started_at": (ended - timedelta(milliseconds=step.duration_ms)).isoformat(),
        "completed_at": ended.isoformat(),
        "duration_ms": step.duration_ms,
        "reason": None if status == "error" else step.reason,
        "error_detail": step.reason if status == "error" else None,
        "stdout": script.output_tail[-2000:],
        "stderr": "",
        "exit_code": script.exit_code,
        "details": {"model": ", ".join(name for grade in step.first_grades for name in grade.judges)},
    }


def report(manifest: Manifest, results: list[dict[str, Any]], total: int, root: Path, folder: Path) -> dict[str, Any]:
    passed, failed = (sum(each["status"] == status for each in results) for status in ("passed", "failed"))
    return {
        "schema_version": 1,
        "run_id": f"{datetime.fromisoformat(manifest.started_at):%Y%m%d_%H%M%S}_{manifest.task_id[:8]}",
        "project_root": str(root),
        "output_dir": str(folder),
        "started_at": manifest.started_at,
        "completed_at": manifest.recorded_at,
        "duration_ms": manifest.duration_ms,
        "total_checks": total,
        "passed_checks": passed,
        "failed_checks": failed,
        "errored_checks": total - passed - failed,
        "points_earned": passed,
        "total_points": total,
        "percentage": round(100 * passed / total, 1),
        "pass_threshold": 1.0,
        "meets_threshold": passed == total,
        "run_passed": passed == total and not manifest.problems,
        "checks": results,
    }
