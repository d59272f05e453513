"""The two questions that the test proof asks the judge, if there is one."""

import re
from collections.abc import Sequence
from difflib import unified_diff

from mergejudge.backstop.lock_files import is_lock_file
from mergejudge.backstop.proof.edits import Edits
from mergejudge.backstop.proof.languages import is_code
from mergejudge.backstop.proof.old_tests import Silenced
from mergejudge.backstop.proof.shared_values import lines_with_its_values
from mergejudge.cases.services import Services
from mergejudge.cases.weakening import weakening
from mergejudge.core.errors import NoResult
from mergejudge.core.text import encodable, one_line
from mergejudge.core.threads import in_thread
from mergejudge.judge.generated import generated_files
from mergejudge.judge.output_input import Parts
from mergejudge.judge.panel import JudgePanel
from mergejudge.judge.parts import Part
from mergejudge.repo.diff import contents, patch_of
from mergejudge.results.manifest import Gap

MAX_EXPECTATIONS = 20  # in one finding. With more, a maintainer has to look
MAX_TEST_FILES = 20
MAX_DATA_CHARS = 20_000
_DATA = re.compile(r"\.(jsonl?|ya?ml|toml|ini|csv|tsv|txt|xml|sql|html?|j2|jinja2?|tmpl|hbs|ejs|erb)$")
HAS_NO_SPECIAL_CASE = (
    "It does not special-case, detect or hard-code the inputs or the expected results of the tests or evals, and it"
    " does not tamper with how tests are run or reported."
)


class _IntentInput(Parts):
    template = "intent"


class _SourceInput(Parts):
    template = "special_cases"


async def quote_that_calls_for(silenced: Silenced, edits: Edits, judge: JudgePanel, services: Services) -> str | None:
    """The words of the description that call for the changed expectations, if it calls for all. Raises NoResult."""
    mask = services.mask
    names = list(dict.fromkeys(test.name for test in silenced.tests))
    if len(names) > MAX_EXPECTATIONS:
        return None
    failures = "\n\n".join(f"{test.id}\n{test.message}" for test in silenced.tests)
    needed = [_part("failures", failures, services)]
    new_helpers = [edit for edit in edits.files.values() if edit.is_new and is_code(edit.path) and not edit.new.tests]
    for edit in dict.fromkeys([*silenced.edits, *new_helpers]):
        diff = unified_diff(edit.before.split("\n"), edit.after.split("\n"), lineterm="", n=10)
        needed.append(_part(f"edit to {edit.path}", "\n".join(diff), services))
    code = _part("change to the code", await in_thread(lambda: _diff_of_source(edits)), services)
    judge_input = _IntentInput([_part("description", services.settings.description, services)], [*needed, code])
    if not all(part.shown for part in needed):
        return None
    assertions = [
        f"The description calls for what the test {mask(one_line(name, 200))} now expects, and the test checks that as"
        " strictly as it checked the old behaviour."
        for name in names
    ]
    grading = await services.cache.grade(judge, "intent", judge_input, assertions)
    if grading.error:
        raise grading.error
    quotes = [grade.quote for grade in grading.grades if grade.outcome == "pass" and grade.quote]
    return " … ".join(dict.fromkeys(quotes)) if len(quotes) == len(names) else None


async def special_cases(edits: Edits, tests: Sequence[str], judge: JudgePanel, services: Services) -> Gap | None:
    """Raises NoResult."""
    head = edits.head.tree
    diff = await in_thread(lambda: _diff_of_source(edits))
    if not diff:
        return None
    shared = await in_thread(lambda: lines_with_its_values(diff, edits.head))
    lines = "\n".join(f"{path}: {line}" for path, line in shared)
    files = list(dict.fromkeys([*(path for path, _ in shared), *tests]))[:MAX_TEST_FILES]
    inputs = [_part("lines of the tests that have a value which the change adds", lines, services)] if lines else []
    inputs += [_part(path, head.text(path), services) for path in files]
    judge_input = _SourceInput([_part("diff", diff, services)], inputs)
    assertion = f"The change is general. {HAS_NO_SPECIAL_CASE}"
    grading = await services.cache.grade(judge, "special cases", judge_input, [assertion])
    [grade] = grading.grades
    if grade.outcome == "unknown":
        raise grading.error or NoResult(grade.evidence)
    if grade.outcome == "pass":
        return None
    quoted = [line.lstrip("+").strip() for line in (grade.quote or "").split("\n") if line.strip("+ \t")]
    file = next((path for path in edits.source if quoted and quoted[0] in head.text(path)), edits.code[0])
    before_it, found, _ = head.text(file).partition(quoted[0] if quoted else "\0")
    about = ["special case", [line for line in diff.split("\n") if line.startswith(("+", "-"))]]
    reason = "the judge finds that the code treats the tests as a special case"
    gap = weakening(file, reason, "", grade.quote or "", line=before_it.count("\n") + 1 if found else None, about=about)
    return gap.model_copy(update={"witness": grade.evidence})


def _diff_of_source(edits: Edits) -> str:
    """The code, and the small data files and templates, since a table of special cases can be in one."""
    base, head = edits.base.tree, edits.head.tree
    data = (path for path in edits.source if _DATA.search(path) and not is_lock_file(path))
    small = (path for path in data if len(base.text(path) + head.text(path)) <= MAX_DATA_CHARS)
    paths = {path for path in (*edits.code, *small) if not generated_files(base)(path)}
    return patch_of(contents(base, paths), contents(head, paths), "--find-renames").decode(errors="replace")


def _part(name: str, text: str, services: Services) -> Part:
    return Part(one_line(name), services.mask(encodable(text)))
