"""The lines to point at: failing assertions and tests first, then gaps."""

import posixpath
from collections.abc import Iterator

from mergejudge.core.text import one_line
from mergejudge.core.values import Outcome
from mergejudge.report import wording
from mergejudge.results.case_result import Annotation, BackstopResult, CaseResult
from mergejudge.results.folder import Run

_Found = tuple[str | None, int | None, bool, str, str]


def annotations(run: Run) -> list[Annotation]:
    if (manifest := run.manifest) is None:
        return []
    found: list[_Found] = [
        (each.file, each.line or 1, True, "Cannot be read", each.message) for each in manifest.problems
    ]
    found += [each for step in run.steps for each in _of_step(step)]
    found += [
        (file, line, False, title, text) for step in manifest.advice for file, line, _, title, text in _of_step(step)
    ]
    found += [(gap.file, gap.line, False, "The bar moved", gap.reason) for gap in manifest.gaps]
    return [
        Annotation(
            file=posixpath.normpath(manifest.prefix + file),
            line=manifest.head_lines.get(file, {}).get(line, line),
            is_failure=is_failure,
            title=one_line(title, 200),
            message=one_line(message, 1000),
        )
        for file, line, is_failure, title, message in sorted(found, key=lambda each: not each[2])
        if file and line
    ]


def _of_step(step: CaseResult) -> Iterator[_Found]:
    failed, result = step.outcome is Outcome.FAIL, step.result
    title = f"{step.id} {wording.label(step)}"
    if isinstance(result, BackstopResult):
        yield from ((at.file, at.line, True, title, f"{name} failed.") for name, at in result.places.items())
        yield from [(step.file, step.line, True, title, step.reason)] if failed else ()
    elif failed or step.healed:
        yield from [] if step.failures else [(step.file, step.line, failed, title, step.reason)]
        for grade in step.failures:
            file, line = (grade.place.file, grade.place.line) if grade.place else (step.file, grade.line or step.line)
            yield file, line, failed, title, (grade.evidence or grade.text) if step.kind == "task" else step.reason
    elif step.outcome in (Outcome.GAP, Outcome.TOLERATED):  # a blocked case is not the fault of any line
        yield step.file, step.line, False, title, step.reason
