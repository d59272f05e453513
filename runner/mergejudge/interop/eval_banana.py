"""Writes the checks' results as report.json, in eval-banana's format."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from mergejudge.cases.case import Case
from mergejudge.checks.case import CheckCase
from mergejudge.core.values import Outcome
from mergejudge.results.case_result import BackstopResult, CaseResult
from mergejudge.results.folder import Run, RunFolder
from mergejudge.results.manifest import Manifest

REPORT_FILE = "report.json"
_STATUSES = {Outcome.PASS: "passed", Outcome.FAIL: "failed", Outcome.TOLERATED: "failed"}


def write_report(folder: RunFolder, run: Run, cases: Sequence[Case], root: Path) -> None:
    checks = {case.id: case for case in cases if isinstance(case, CheckCase)}
    if run.manifest and checks:
        results = [_check_result(checks[result.id], result, root) for result in run.steps if result.id in checks]
        folder.write(REPORT_FILE, _report(run.manifest, results, len(checks), root, folder.path))


def merge_reports(folder: RunFolder, run: Run, shards: Sequence[Path]) -> None:
    with suppress(OSError, ValueError, LookupError, TypeError):  # the verdict does not depend on this file
        files = (shard / REPORT_FILE for shard in shards)
        parts = [json.loads(file.read_bytes()) for file in files if file.is_file()]
        if run.manifest and parts:
            results = [each for part in parts for each in part["checks"]]
            total = sum(part["total_checks"] for part in parts)
            root = Path(parts[0]["project_root"])
            folder.write(REPORT_FILE, _report(run.manifest, results, total, root, folder.path))


def _check_result(case: CheckCase, result: CaseResult, root: Path) -> dict[str, Any]:
    status = _STATUSES.get(result.outcome, "error")
    script = result.command_run or BackstopResult()
    ended = datetime.fromisoformat(result.recorded_at)
    return {
        "check_id": case.id.removeprefix("check/").replace("/", "-"),
        "check_type": "harness_judge" if case.is_judged else "deterministic",
        "check_definition_sha256": case.digest,
        "description": result.intent,
        "source_path": str(root / case.file) if case.file else "",
        "tags": case.tags,
        "status": status,
        "score": int(status == "passed"),
        "started_at": (ended - timedelta(milliseconds=result.duration_ms)).isoformat(),
        "completed_at": ended.isoformat(),
        "duration_ms": result.duration_ms,
        "reason": None if status == "error" else result.reason,
        "error_detail": result.reason if status == "error" else None,
        "stdout": script.output_tail[-2000:],
        "stderr": "",
        "exit_code": script.exit_code,
        "details": {"model": ", ".join(name for grade in result.first_grades for name in grade.judges)},
    }


def _report(manifest: Manifest, results: list[dict[str, Any]], total: int, root: Path, folder: Path) -> dict[str, Any]:
    passed = sum(each["status"] == "passed" for each in results)
    failed = sum(each["status"] == "failed" for each in results)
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
