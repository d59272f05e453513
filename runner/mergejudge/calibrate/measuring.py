"""What both ways of measuring the judge share: grading many outputs, and the form of the result."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.errors import UserError
from mergejudge.core.masking import Mask
from mergejudge.core.values import Colour
from mergejudge.judge.criteria import Criteria
from mergejudge.judge.grading import grade
from mergejudge.judge.panel import JudgePanel
from mergejudge.results.grades import Grade


@dataclass(frozen=True)
class Measurement:
    data: dict[str, Any]  # for --json
    lines: list[tuple[str, str]]  # for the terminal, each with its heading
    colour: Colour


class Grader:
    """Grades as the gate does, with the same votes and the same check of quotes."""

    def __init__(self, panel: JudgePanel, mask: Mask) -> None:
        self.error: str | None = None  # why some grades are missing
        self._panel = panel
        self._mask = mask

    async def grade_all(self, outputs: Sequence[tuple[Criteria, AgentOutput]]) -> list[list[Grade]]:
        if not outputs:
            fix = "Check --only. --controls needs eval tasks, and does not cover checks or scenarios"
            raise UserError("There is nothing to grade", fix)
        calls = (grade(criteria, output, self._panel.decide, self._mask) for criteria, output in outputs)
        gradings = await asyncio.gather(*calls)
        self.error = next((str(grading.error) for grading in gradings if grading.error), None)
        return [grading.grades for grading in gradings]
