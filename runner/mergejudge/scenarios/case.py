"""One step of a scenario as a case. Its intent is its prompt."""

from collections.abc import Hashable
from typing import Any, get_args

from mergejudge.cases.case import Case, Role
from mergejudge.cases.critique import evidence_of
from mergejudge.core.text import some
from mergejudge.core.values import Outcome
from mergejudge.results.case_result import CaseResult, Details, Kind, StepResult


class StepCase(Case):
    kind: str = "step"
    scenario: str = ""  # its folder, where the repository has several
    hint: str = ""
    surface: str
    after: list[str] = []  # ids
    trace: str = ""

    @property
    def own_id(self) -> str:
        """The id as it is written in the file."""
        return self.id.removeprefix(f"{self.scenario}/")

    @property
    def roles(self) -> set[Role]:
        return {Role.DRIVER, Role.JUDGE}

    @property
    def prerequisites(self) -> list[str]:
        return self.after

    @property
    def settings(self) -> list[tuple[str, str]]:
        return [("expected output", self.hint), ("surface", self.surface), ("after", ", ".join(self.after))]

    @property
    def question(self) -> Hashable:
        return " ".join(self.prompt.split()), self.surface, frozenset(self.after)

    @property
    def summary(self) -> str:
        after = f", after {some(self.after)}" if self.after else ""
        return f"{self.surface}{after}; {super().summary}"

    def listing(self) -> dict[str, Any]:
        return super().listing() | self.model_dump(include={"surface", "after", "trace"})

    def result(self, outcome: Outcome, reason: str, details: Details | None = None) -> CaseResult:
        # The stored field holds either a surface or a kind, so a surface named "check" must not go into it.
        surface = self.kind if self.surface in get_args(Kind) else self.surface
        own = {"surface": surface, "after": self.after, "trace": self.trace}
        return super().result(outcome, reason, details).model_copy(update=own)

    def blocked_by(self, ids: list[str]) -> CaseResult:
        return self.result(Outcome.BLOCKED, f"{some(ids)} did not pass").model_copy(update={"blocked_by": ids})

    def critique(self, failed: CaseResult) -> str:
        if not isinstance(failed.result, StepResult):
            return super().critique(failed)
        lines = [f"{failed.id} failed against the running product: {evidence_of(failed)}"]
        lines += map(str, failed.result.observed)
        lines += [f"The end of the log of {name}:\n{log}" for name, log in failed.result.logs.items()]
        return "\n".join(lines)
