"""Grades one attempt: matchers are computed, and the judge decides the other assertions."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.assertions import Matcher
from mergejudge.core.inputs import Input
from mergejudge.core.masking import Mask
from mergejudge.core.threads import in_thread
from mergejudge.judge.criteria import Criteria
from mergejudge.judge.matchers import EMPTY, compute
from mergejudge.judge.output_input import OutputInput
from mergejudge.judge.panel import Grading
from mergejudge.judge.voter import JudgeInput
from mergejudge.llm.reasoning import names_a_tag
from mergejudge.results.grades import Grade

Decide = Callable[[JudgeInput, Sequence[str]], Awaitable[Grading]]


async def grade(
    criteria: Criteria, output: AgentOutput, decide: Decide, mask: Mask, given: Sequence[Input] | None = None
) -> Grading:
    """Matchers see the output as it is. The judge sees the output and the assertions with secrets masked.

    `given` are the inputs that the agent had, where that is not all of the case's.
    """
    inputs = criteria.inputs if given is None else given
    judged = list(dict.fromkeys(mask(each.asked) for each in criteria.assertions if not each.matcher))
    grading = await decide(OutputInput(criteria, output, mask), judged) if judged and not output.empty else Grading([])
    decided = {each.text: each for each in grading.grades}
    grading.grades = []
    for each in criteria.assertions:
        if each.matcher:
            outcome, evidence = await in_thread(
                partial(compute, each.matcher, _as_read_by(each.matcher, output), inputs)
            )
            is_about_loading = each.matcher.test == "skill"
            found = Grade(text="", outcome=outcome, evidence=evidence, computed=True, is_about_loading=is_about_loading)
        elif output.empty:
            found = Grade(text="", outcome="fail", evidence=EMPTY)
        else:
            found = decided[mask(each.asked)]
        grading.grades.append(mask(found).model_copy(update={"text": mask(each.text), "line": each.line}))
    return grading


def _as_read_by(matcher: Matcher, output: AgentOutput) -> AgentOutput:
    """A matcher that looks for reasoning tags, say to forbid them, gets the reply with its reasoning put back."""
    if not (names_a_tag(output.reasoning) and names_a_tag(str(matcher.operands))):
        return output
    return output.model_copy(
        update={name: output.reasoning + getattr(output, name) for name in ("reply", "last_message")}
    )
