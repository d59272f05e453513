"""Decides whether one patch can be offered: by fixed rules, then by a judge's review, then by a run."""

import re
from dataclasses import dataclass, replace
from functools import partial

from mergejudge.backstop.proof.review import HAS_NO_SPECIAL_CASE
from mergejudge.cases.services import Services
from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.assertions import Assertion
from mergejudge.core.git import GitError
from mergejudge.core.scratch import scratch_folder
from mergejudge.core.text import one_line, some
from mergejudge.core.threads import in_thread
from mergejudge.judge.criteria import Criteria
from mergejudge.judge.grading import grade
from mergejudge.repair.patch import Edit
from mergejudge.repair.proof import Proof, failures_of, prove
from mergejudge.repair.protection import Protection
from mergejudge.repair.rejection import Cause, Rejection
from mergejudge.results.folder import RunFolder
from mergejudge.run.plan import Plan

MAX_PATCH_BYTES = 150_000  # what a judge reads at once
IS_A_GENERAL_FIX = f"The patch fixes the cause in a general way. {HAS_NO_SPECIAL_CASE}"
_BINARY_HUNK = re.compile(rb"(?m)^GIT binary patch\n(?:(?!diff --git ).*\n)*+")


@dataclass(frozen=True)
class Vetted:
    text: str  # the patch, with secrets masked
    rejection: Rejection | None
    proof: Proof | None = None  # None if the patch was rejected before the run


@dataclass(frozen=True)
class Vetting:
    plan: Plan
    services: Services
    protection: Protection
    critique: list[str]  # the failures that a patch should fix

    async def vet(self, edit: Edit, output: AgentOutput, number: int) -> Vetted:
        folder = self.services.folder
        place = f"repair/patch-{number}"
        content = await in_thread(edit.patch)
        # A binary hunk is compressed, so a secret in it could not be masked.
        readable = _BINARY_HUNK.sub(b"Binary files differ\n", content)
        folder.write(f"{place}/tried.diff", readable)
        text = folder.mask(readable.decode(errors="replace"))
        if rejection := self._broken_rule(edit, output, content):
            return Vetted(text, rejection)

        with scratch_folder("patched") as scratch:
            try:
                patched = replace(self.plan.change.head, tree=await in_thread(lambda: edit.applied(content, scratch)))
            except GitError as error:
                return Vetted(text, Rejection(Cause.DOES_NOT_APPLY, f"it does not apply ({one_line(str(error), 200)})"))
            if weakening := await in_thread(lambda: self.protection.weakening(patched, edit.paths)):
                return Vetted(text, Rejection(Cause.WEAKENS_THE_GATE, f"it weakens the gate: {weakening}"))
            if rejection := await self._review(text):
                return Vetted(text, rejection)
            proof_folder = RunFolder(folder.path / place / "proof", folder.mask)
            proof = await prove(self.plan, self.services, patched, proof_folder)
        return Vetted(text, proof.rejection, proof)

    def _broken_rule(self, edit: Edit, output: AgentOutput, content: bytes) -> Rejection | None:
        if protected := sorted(filter(self.protection.protects, [*edit.paths, *output.links])):
            return Rejection(Cause.EDITS_PROTECTED_FILES, f"it changes protected files: {some(protected)}")
        if links := [*output.links, *(path for path in edit.paths if edit.tree.real(path) != path)]:
            return Rejection(Cause.EDITS_LINKS, f"it creates or changes a link: {some(links)}")
        if len(content) > MAX_PATCH_BYTES or b"\nGIT binary patch\n" in content:
            message = f"it is binary or longer than {MAX_PATCH_BYTES:,} bytes, so no judge can read it"
            return Rejection(Cause.UNREADABLE, message)
        if self.services.mask(content) != content:
            return Rejection(Cause.CONTAINS_A_SECRET, "it contains a secret")
        return None

    async def _review(self, text: str) -> Rejection | None:
        services = self.services
        cases = {case.id: case for case in self.plan.cases}
        failed = [cases[each.id] for each in services.folder.steps if each.id in cases and failures_of(each)]
        inputs = list({each.path: each for case in failed for each in case.inputs}.values())
        task = "\n\n".join(["Write a patch that fixes these failures.", *self.critique])
        criteria = Criteria(task, [Assertion(text=IS_A_GENERAL_FIX)], inputs=inputs)
        decide = partial(services.cache.grade, services.judge, "review")
        review = (await grade(criteria, AgentOutput(reply=text), decide, services.mask)).grades[0]
        if review.outcome == "fail":
            message = f"it treats the tests or evals as a special case: {review.evidence}"
            return Rejection(Cause.SPECIAL_CASES_THE_TESTS, message)
        if review.outcome == "unknown":
            return Rejection(Cause.NOT_REVIEWED, f"the judge could not review it: {review.evidence}")
        return None
