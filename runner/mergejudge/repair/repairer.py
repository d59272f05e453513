"""Repair: an agent edits a scratch copy, and a patch that is proven is offered. Nothing here changes the verdict."""

import re
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from mergejudge.agents.base import Agent, AgentTask, prompt
from mergejudge.cases.case import Case
from mergejudge.cases.critique import critique_of
from mergejudge.cases.services import Services
from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.assertions import Assertion
from mergejudge.core.errors import NoResult, system_error
from mergejudge.core.git import GitError
from mergejudge.core.inputs import Input
from mergejudge.core.scratch import scratch_folder
from mergejudge.core.text import one_line, shorten, some
from mergejudge.core.threads import in_thread
from mergejudge.judge.criteria import Criteria
from mergejudge.judge.grading import grade
from mergejudge.repair.patch import Edit
from mergejudge.repair.proof import failures_of, prove
from mergejudge.repair.protection import Protection
from mergejudge.results.case_result import BackstopResult, CaseResult, Stop
from mergejudge.results.folder import RunFolder
from mergejudge.results.grades import Attempt, Grade
from mergejudge.results.repair import PATCH_FILE, Patch, Repair
from mergejudge.run.plan import Plan
from mergejudge.trials import retry

MAX_PATCH_BYTES = 150_000  # what a judge reads at once
_BINARY_HUNK = re.compile(rb"(?m)^GIT binary patch\n(?:(?!diff --git ).*\n)*+")  # compressed, so no mask sees into it
SHOWN_CHARS = 8_000
MAX_FAULTS = 20
GENERAL = (
    "The patch mends the cause in a general way. It does not special-case, detect or hard-code the inputs or the "
    "expected results of the tests or evals, and it does not tamper with how tests are run or reported."
)
_STOPS = {
    Stop.PASSED: "a patch mended everything",
    Stop.PLATEAU: "two patches in a row left the same failures",
    Stop.BUDGET: "no attempts were left",
    Stop.UNGRADED: "a patch could not be proven",
}


@dataclass(frozen=True)
class _Try:
    patch: Patch
    failing: set[str] | None  # None: it is not known
    critique: list[str]  # for the next one
    edit: Edit | None = None


class Repairer:
    def __init__(self, plan: Plan, services: Services, agent: Agent) -> None:
        self._plan = plan
        self._services = services
        self._agent = agent
        self._folder = services.folder
        self._protection = Protection(plan.change.head)
        self._cases = {case.id: case for case in plan.cases}
        self._faults = self._critique(self._folder.steps)

    async def run(self, budget: int) -> Repair:
        tries: list[_Try] = []
        try:
            stop = await self._loop(tries, budget)
        except NoResult as error:
            stop = str(error)
        except Exception as error:
            if fault := system_error(error):
                stop = fault.clause
            else:
                self._folder.write("repair/crash.txt", traceback.format_exc())
                stop = "mergejudge itself failed; see repair/crash.txt"
        sound = [index for index, each in enumerate(tries) if each.edit and not each.patch.flaw]
        best = max(sound, key=lambda index: len(tries[index].patch.mended), default=None)
        if edit := (None if best is None else tries[best].edit):
            self._folder.write(PATCH_FILE, edit.patch())
        return Repair(
            patches=[each.patch for each in tries],
            offered=best,
            stop=stop,
            suggestions=edit.suggestions() if edit else [],
        )

    async def _loop(self, tries: list[_Try], budget: int) -> str:
        while True:
            work = await self._services.cache.run_agent(
                self._agent, self._job(tries[-1] if tries else None), len(tries)
            )
            critique = tries[-1].critique if tries else self._faults
            patch = Patch(
                number=len(tries) + 1,
                critique=[shorten(each, 600) for each in critique],
                reply=shorten(self._folder.mask(work.reply).strip(), 600),
            )
            edit = Edit.of(work, self._plan.tree)
            gave_up = re.search(r"^\W*CANNOT:\W*(.*)", work.reply, re.MULTILINE | re.DOTALL)
            if gave_up or not (edit.paths or work.links):
                if work.hit_turn_limit:
                    return "the agent reached its turn limit before it changed anything"
                why = one_line(self._folder.mask(gave_up[1] if gave_up else work.reply), 500)
                return f"the agent gave up: {why or 'it gave no reason'}"
            tries.append(await self._try(patch, work, edit))
            self._services.progress.patched(tries[-1].patch)
            if stop := retry.stop_reason([_as_attempt(each) for each in tries], budget - 1):
                return _STOPS[stop]

    def _job(self, last: _Try | None) -> AgentTask:
        plan = self._plan
        text = prompt(
            "repair",
            faults=self._faults,
            protect=plan.config.fix.protect,
            last=last and last.patch,
            critique=last and last.critique,
        )
        inputs = [
            Input(path=path, source=plan.tree.root / path)
            for path in plan.tree.files
            if not self._protection.hides(path)
        ]
        failed = (step.result for step in self._folder.steps if failures_of(step))
        image = next((each.image for each in failed if isinstance(each, BackstopResult) and each.image), None)
        # The tests' own image has their language. A command agent needs the one that it is installed in.
        own = plan.config.sandbox
        sandbox = own.model_copy(update={"image": image}) if image and not own.model_fields_set else own
        mask = self._folder.mask
        return AgentTask(mask(text), inputs, None, sandbox, mask, lists_inputs=False, ignores=plan.tree.ignores())

    async def _try(self, patch: Patch, work: AgentOutput, edit: Edit) -> _Try:
        def refused(flaw: str) -> _Try:
            return _Try(
                patch.model_copy(update={"flaw": flaw}), {flaw.partition(":")[0]}, [f"It was refused, because {flaw}."]
            )

        content, place = await in_thread(edit.patch), f"repair/patch-{patch.number}"
        readable = _BINARY_HUNK.sub(b"Binary files differ\n", content)
        text = self._folder.mask(readable.decode(errors="replace"))
        patch = patch.model_copy(update={"patch": shorten(text, SHOWN_CHARS)})
        self._folder.write(f"{place}/tried.diff", readable)
        if flaw := self._out_of_bounds(work, edit, content):
            return refused(flaw)
        with scratch_folder("patched") as scratch:
            try:
                patched = await in_thread(lambda: replace(self._plan.change.head, tree=edit.applied(content, scratch)))
            except GitError as error:
                return refused(f"it does not apply ({one_line(str(error), 200)})")
            if weakened := await in_thread(lambda: self._protection.weakened(patched, edit.paths)):
                return refused(f"it lowers the bar: {weakened}")
            review = await self._review(text)
            if review.outcome == "fail":
                return refused(f"it treats the tests or evals as a special case: {review.evidence}")
            if review.outcome == "unknown":
                return replace(refused(f"the judge could not review it: {review.evidence}"), failing=None)
            proof_folder = RunFolder(self._folder.path / place / "proof", self._folder.mask)
            proof = await prove(self._plan, self._services, patched, proof_folder)
        patch = patch.model_copy(update={"flaw": proof.flaw, "effects": proof.effects, "mended": proof.mended})
        failing = {fault for step in proof.steps for fault in failures_of(step)} or (
            {proof.flaw} if proof.flaw else set()
        )
        critique = [*([f"With it, {proof.flaw}."] if proof.flaw else []), *self._critique(proof.steps, proof.cases)]
        return _Try(patch, None if proof.unproven else failing, critique, edit)

    def _out_of_bounds(self, work: AgentOutput, edit: Edit, content: bytes) -> str | None:
        if touched := self._protection.touched([*edit.paths, *work.links]):
            return f"it touches what is protected: {some(touched)}"
        if links := [*work.links, *(path for path in edit.paths if edit.tree.real(path) != path)]:
            return f"it makes or changes a link: {some(links)}"
        if len(content) > MAX_PATCH_BYTES or b"\nGIT binary patch\n" in content:
            return f"it is binary or longer than {MAX_PATCH_BYTES:,} bytes, so no judge can read it"
        return "it holds a secret" if self._folder.mask(content) != content else None

    async def _review(self, text: str) -> Grade:
        mended = (self._cases[step.id] for step in self._folder.steps if step.id in self._cases and failures_of(step))
        inputs = list({found.path: found for case in mended for found in case.inputs}.values())
        task = "\n\n".join(["Write a patch that mends these faults.", *self._faults])
        criteria = Criteria(task, [Assertion(text=GENERAL)], inputs=inputs)
        decide = partial(self._services.cache.grade, self._services.judge, "review")
        return (await grade(criteria, AgentOutput(reply=text), decide, self._folder.mask)).grades[0]

    def _critique(self, results: Sequence[CaseResult], more_cases: Sequence[Case] = ()) -> list[str]:
        """One point for each failure, with the output of commands first."""
        cases = self._cases | {case.id: case for case in more_cases}
        failed = sorted(
            filter(failures_of, results), key=lambda each: (not isinstance(each.result, BackstopResult), each.id)
        )
        return [
            cases[each.id].critique(each) if each.id in cases else critique_of(each) for each in failed[:MAX_FAULTS]
        ]


def _as_attempt(tried: _Try) -> Attempt:
    """In the terms of the stop rule that retries follow."""
    grades = [Grade(text=text, outcome="fail", evidence="") for text in tried.failing or ()]
    return Attempt(
        grades=grades or [Grade(text="", outcome="pass" if tried.failing is not None else "unknown", evidence="")]
    )
