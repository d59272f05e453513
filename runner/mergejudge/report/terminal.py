"""Progress and the result in a terminal; the same as plain lines when piped."""

import json
from contextlib import suppress
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from mergejudge.core.masking import Mask
from mergejudge.core.text import one_line, some
from mergejudge.core.values import Colour, Outcome
from mergejudge.report import wording
from mergejudge.results.acceptance import COMMAND, Acceptance
from mergejudge.results.activation import activations
from mergejudge.results.case_result import CaseResult, StepResult, TaskResult
from mergejudge.results.folder import Run
from mergejudge.results.grades import Attempt
from mergejudge.results.lift import lifts
from mergejudge.results.repair import Patch
from mergejudge.results.task_layout import Arm

_COLOURS = {Colour.GREEN: "bold green", Colour.YELLOW: "bold yellow", Colour.RED: "bold red"}
_ARMS = {Arm.SKILL: "", Arm.CONTROL: "control", Arm.BASE: "base"}
_LABEL_STYLES = {"passed": "green", "failed": "red"}


def inert(text: str) -> str:
    """One line that a workflow's log cannot take for a command."""
    line = one_line(text).replace("##[", "## [")
    return f"'{line}" if line.startswith("::") else line


def print_json(value: object) -> None:
    """With an escape in each ##[, which a workflow's log would take for a command."""
    print(json.dumps(value, indent=2).replace("##[", "#\\u0023["))


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has left must not end the run."""
        with suppress(SystemExit):
            super().on_broken_pipe()


class Terminal:
    def __init__(self, *, errors: bool = False) -> None:
        self.mask = Mask()
        self._console = _Console(stderr=errors, soft_wrap=True, highlight=False)
        self._spinner = Spinner("dots")
        self._live = Live(self._spinner, console=self._console, transient=True)
        self._running: list[str] = []
        self._done = self._total = 0

    def say(self, text: str = "", style: str = "", *, lead: str = "", lead_style: str = "") -> None:
        self._console.print(Text.assemble((lead, lead_style), (inert(self.mask(text)), style)))

    def watching(self, total: int) -> Self:
        self._total = total
        return self

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def started(self, id_: str) -> None:
        self._running += [] if id_ in self._running else [id_]
        self._refresh()

    def attempted(self, id_: str, attempt: Attempt, arm: Arm, trial: int | None) -> None:
        if not attempt.grades:  # the step's own line gives the cause
            return
        number = f"attempt {attempt.number}" if arm is Arm.SKILL and (attempt.number > 1 or not trial) else ""
        which = " ".join(filter(None, (_ARMS[arm], f"trial {trial}" if trial else "", number)))
        self.say(f"{id_} {which}: {attempt.score}", "" if arm is Arm.SKILL else "dim", lead=" " * 10)
        for grade in attempt.failures if arm is Arm.SKILL else []:
            self.say(f"{one_line(grade.text, 120)} -> {one_line(grade.evidence, 300)}", "dim", lead=f"{'x':>13} ")

    def finished(self, step: CaseResult) -> None:
        self._running = [id_ for id_ in self._running if id_ != step.id]
        self._done += 1
        self._refresh()
        label, reason = wording.label(step), step.reason
        if isinstance(step.result, TaskResult) and label == "failed" and not step.result.healed:
            reason += f"; stopped because {wording.STOPS[step.result.stop]}"
        reason += f": “{one_line(step.intent, 80)}”" if step.kind == "trigger" and label == "failed" else ""
        where = f" ({wording.place(step)})" if wording.place(step) and label != "passed" else ""
        self.say(f"{step.id}: {reason}{where}", lead=f"{label:<10}", lead_style=_LABEL_STYLES.get(label, "yellow"))
        for dissent in (each for grade in step.first_grades for each in grade.dissent):
            self.say(one_line(dissent, 300), "dim", lead=f"{'dissent':>13} ")
        if step.result and step.result.kind == "backstop" and step.outcome is not Outcome.PASS:
            for line in step.result.output_tail.splitlines()[-8:]:
                self.say(line, "dim", lead=f"{'|':>13} ")

        for name, log in step.result.logs.items() if isinstance(step.result, StepResult) else ():
            for line in log.splitlines()[-4:]:
                self.say(line, "dim", lead=f"{one_line(name, 11):>11} | ")

    def waiting(self, seconds: float, reason: str) -> None:
        self.say(f"{seconds:.3g} s before the next try. {one_line(reason, 200)}", "dim", lead=f"{'waiting':<10}")

    def patched(self, patch: Patch) -> None:
        self.say(f"patch {patch.number}: {wording.patch_line(patch)}", lead=f"{'repair':<10}", lead_style="cyan")

    def show(self, run: Run) -> None:
        colour = run.verdict.colour
        codes = f" [{', '.join(run.verdict.codes)}]" if run.verdict.codes else ""
        self.say(f"{run.verdict.reason}{codes}", lead=f"{colour}: ", lead_style=_COLOURS[colour])
        if run.manifest:
            for problem in run.manifest.problems[1:]:
                self.say(str(problem), lead="Problem: ")
            for gap in (gap for gap in run.manifest.gaps if gap.before or gap.after):
                self.say(gap.reason, lead="Bar moved: ", lead_style="yellow")
                for lead, style, lines in (("before", "red", gap.before), ("after", "green", gap.after)):
                    for line in lines:
                        self.say(line, lead=f"{lead:>9} | ", lead_style=style)
            for lift in (lift for lift in lifts(run.steps) if lift.graded):
                self.say(f"{lift.name}: {wording.lift_line(lift)}", lead="Lift: ")
                for remark in wording.lift_remarks(lift):
                    self.say(remark, "dim", lead=" " * 6)
            for activation in activations(run.steps):
                self.say(f"{activation.name}: {wording.activation_line(activation)}", lead="Triggers: ")
            for step in run.manifest.advice:
                self.say(f"{wording.label(step)}: {step.intent} {step.reason}", lead="Advice: ")
            if (repair := run.manifest.repair) and not repair.offer:
                self.say(f"{repair.stop.rstrip('.')}.", lead="No patch: ")
            for waived in run.manifest.waived:
                self.say(f"{waived.id}: {waived.reason}", lead="Waived: ")
            for note in run.manifest.setting.notes:
                self.say(note, "dim", lead="Note: ", lead_style="dim")
            self.say(wording.spend_line(run.manifest), lead="Used: ")
        for advice in wording.next_steps(run):
            self.say(advice, lead="Next: ", lead_style="bold")

    def show_hearing(self, hearing: Acceptance, token: str | None, *, needs_rerun: bool = False) -> None:
        for word in hearing.accepted:
            self.say(f"{word.user}: {word.reason}", lead="Accepted by ", lead_style="bold")
        for word in (word for word in hearing.words if word.refusal):
            self.say(f"{word.user}: {word.refusal}.", lead="Not accepted from ")
        if token:
            self.say(f"{COMMAND} {token} <reason>", lead="To accept these gaps, comment: ")
            if needs_rerun:
                self.say("Then re-run this job.")

    def _refresh(self) -> None:
        if self._console.is_terminal:
            self._spinner.update(text=Text(inert(f"{self._done}/{self._total} done; running {some(self._running)}")))
