"""The two questions that the test proof asks the judge, if there is one."""

from collections.abc import Sequence
from difflib import unified_diff

from mergejudge.backstop.proof.edits import Edits
from mergejudge.backstop.proof.old_tests import Silenced
from mergejudge.cases.services import Services
from mergejudge.cases.weakening import weakening
from mergejudge.core.errors import NoResult
from mergejudge.core.text import encodable, one_line
from mergejudge.core.threads import in_thread
from mergejudge.judge.output_input import Parts
from mergejudge.judge.panel import JudgePanel
from mergejudge.judge.parts import Part
from mergejudge.repo.diff import contents, patch_of
from mergejudge.results.manifest import Gap

MAX_EXPECTATIONS = 20  # in one finding. With more, a maintainer has to look
MAX_TEST_FILES = 20
HAS_NO_SPECIAL_CASE = (
    "It does not special-case, detect or hard-code the inputs or the expected results of the tests or evals, and it"
    " does not tamper with how tests are run or reported."
)


class _IntentInput(Parts):
    template = "intent"


class _SourceInput(Parts):
    template = "special_cases"


async def quote_that_calls_for(silenced: Silenced, judge: JudgePanel, services: Services) -> str | None:
    """The words of the description that call for the changed expectations, if it calls for every one."""
    mask = services.mask
    names = list(dict.fromkeys(test.name for test in silenced.tests))
    if len(names) > MAX_EXPECTATIONS:
        return None
    failures = "\n\n".join(f"{test.id}\n{test.message}" for test in silenced.tests)
    inputs = [_part("failures", failures, services)]
    for edit in silenced.edits:
        diff = unified_diff(edit.before.split("\n"), edit.after.split("\n"), lineterm="", n=10)
        inputs.append(_part(f"edit to {edit.path}", "\n".join(diff), services))
    judge_input = _IntentInput([_part("description", services.settings.description, services)], inputs)
    if not all(part.shown for part in inputs):
        return None
    assertions = [
        f"The description calls for what the test {mask(one_line(name, 200))} now expects, and the test checks that as"
        " strictly as it checked the old behaviour."
        for name in names
    ]
    grades = (await services.cache.grade(judge, "intent", judge_input, assertions)).grades
    quotes = [grade.quote for grade in grades if grade.outcome == "pass" and grade.quote]
    return " … ".join(dict.fromkeys(quotes)) if len(quotes) == len(names) else None


async def special_cases(edits: Edits, tests: Sequence[str], judge: JudgePanel, services: Services) -> Gap | None:
    """Raises NoResult."""
    head = edits.head.tree
    paths = set(edits.code)
    patch = await in_thread(lambda: patch_of(contents(edits.base.tree, paths), contents(head, paths), "--find-renames"))
    diff = patch.decode(errors="replace")
    inputs = [_part(path, head.text(path), services) for path in tests[:MAX_TEST_FILES]]
    judge_input = _SourceInput([_part("diff", diff, services)], inputs)
    assertion = f"The change is general. {HAS_NO_SPECIAL_CASE}"
    grading = await services.cache.grade(judge, "special cases", judge_input, [assertion])
    [grade] = grading.grades
    if grade.outcome == "unknown":
        raise grading.error or NoResult(grade.evidence)
    if grade.outcome == "pass":
        return None
    quoted = [line.lstrip("+").strip() for line in (grade.quote or "").split("\n") if line.strip("+ \t")]
    file = next((path for path in edits.code if quoted and quoted[0] in head.text(path)), edits.code[0])
    before_it, found, _ = head.text(file).partition(quoted[0] if quoted else "\0")
    about = ["special case", [line for line in diff.split("\n") if line.startswith(("+", "-"))]]
    reason = "the judge finds that the code treats the tests as a special case"
    gap = weakening(file, reason, "", grade.quote or "", line=before_it.count("\n") + 1 if found else None, about=about)
    return gap.model_copy(update={"witness": grade.evidence})


def _part(name: str, text: str, services: Services) -> Part:
    return Part(one_line(name), services.mask(encodable(text)))
