"""What an agent's output is graded against."""

from collections.abc import Sequence
from dataclasses import dataclass

from mergejudge.core.assertions import Assertion
from mergejudge.core.inputs import Input


@dataclass(frozen=True)
class Criteria:
    prompt: str
    assertions: Sequence[Assertion]
    expected_output: str = ""
    inputs: Sequence[Input] = ()
    notes: Sequence[str] = ()  # a reviewer's notes for the judge
