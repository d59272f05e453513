"""Describes a failure to the repair agent: the judge's evidence or a command's output, but never an assertion."""

from mergejudge.results.case_result import CaseResult
from mergejudge.results.grades import Attempt
from mergejudge.trials import retry


def critique_of(failed: CaseResult) -> str:
    if run := failed.command_run:
        return f"{failed.id} failed: {failed.reason}\n$ {run.command}\n{run.output_tail}"
    cited = next((grade.place for grade in failed.first_grades if grade.place), None)
    place = f" ({cited.file}:{cited.line})" if cited else f" ({failed.file})" if failed.kind == "skill" else ""
    return f"{failed.id} failed{place}: {evidence_of(failed)}"


def evidence_of(failed: CaseResult) -> str:
    return " ".join(retry.critique(Attempt(grades=failed.first_grades))) or failed.reason
