"""Measures the judge by comparing its grades with labelled examples."""

from collections.abc import Sequence
from pathlib import Path

from mergejudge.calibrate.agreement import Agreement
from mergejudge.calibrate.examples import read_examples
from mergejudge.calibrate.measuring import Grader, Measurement
from mergejudge.core.config import matches
from mergejudge.core.text import one_line
from mergejudge.core.values import Colour


async def measure_by_labels(grader: Grader, file: Path, only: Sequence[str]) -> Measurement:
    examples = [example for example in read_examples(file) if any(matches(example.id, glob) for glob in only)]
    graded = await grader.grade_all([(example.criteria, example.output) for example in examples])
    grades = [grade for [grade] in graded]

    disagreements = []
    lines = []
    for example, grade in zip(examples, grades, strict=True):
        label = "pass" if example.should_pass else "fail"
        if grade.outcome not in (label, "unknown"):
            details = grade.model_dump(include={"text", "outcome", "evidence"})
            disagreements.append({"id": example.id, "line": example.line, "label": label, **details})
            text = f"{example.id} (line {example.line}): {one_line(grade.text, 120)} -> {grade.evidence}"
            lines.append((f"Wrong {grade.outcome}", text))

    agreement = Agreement.between((example.should_pass for example in examples), (grade.outcome for grade in grades))
    lines += [
        ("False passes", str(agreement.false_pass)),
        ("False failures", str(agreement.false_fail)),
        ("Unknown", str(agreement.unknown)),
        ("Kappa", "n/a" if agreement.kappa is None else f"{agreement.kappa:.2f}"),
    ]
    colour = Colour.YELLOW if agreement.unknown.rate == 1 else Colour.GREEN
    return Measurement({**agreement.model_dump(), "disagreements": disagreements}, lines, colour)
