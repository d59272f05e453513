"""Deterministic checks. They are part of the backstop: they share its image and set-up, and the exit code decides."""

import json
import re
import shlex
import time
from collections.abc import Callable

from mergejudge.domain import BackstopResult, Case, NoResult, Outcome, Step
from mergejudge.loop.backstop import TAIL_CHARS, set_up
from mergejudge.loop.check import step_for
from mergejudge.loop.plan import Plan
from mergejudge.masking import Mask
from mergejudge.sandbox.base import TMP, WORKSPACE, Sandbox, Sandboxes, Spec
from mergejudge.suites.tree import Tree
from mergejudge.text import one_line

TIMEOUT = 300
_NO_TOOL, _KILLED = (126, 127), 137
_ACTIVATE = 'for env in .venv ~/venv; do if [ -f "$env/bin/activate" ]; then . "$env/bin/activate"; break; fi; done'
_MAKE_REPOSITORY = "git init -q; git add -Af; git -c user.name=mergejudge -c user.email=none commit -qm Copy"
_NEEDS_HISTORY = re.compile(
    r"^fatal: (ambiguous argument|bad revision|[Nn]ot a (valid|git)|No names found)", re.MULTILINE
)
# Only inside the sandbox are the absolute paths known that a script expects in its context file.
_WRITE_CONTEXT = """
import json, os, sys
context = json.load(sys.stdin)
for key in ("project_root", "source_path"):
    context[key] = os.path.abspath(context[key])
context["output_dir"] = sys.argv[1]
context["targets"] = [
    {"path": p, "resolved_path": os.path.abspath(p), "exists": os.path.exists(p), "is_dir": os.path.isdir(p)}
    for p in context["targets"]
]
json.dump(context, open(sys.argv[1] + ".json", "w"))
"""


async def run_scripts(
    cases: list[Case], plan: Plan, sandboxes: Sandboxes, mask: Mask, keep: Callable[[Step], None]
) -> None:
    host = next(
        (each for each in plan.backstops if "python" in f"{each.image} {each.run}" or "pytest" in each.run), None
    )
    files = {f"{WORKSPACE}/{path}": plan.tree.root / path for path in plan.tree.files}
    scripts = {
        _place(case, n): case.check.script
        for n, case in enumerate(cases)
        if case.check and case.check.script is not None
    }
    spec = Spec((host and host.image) or plan.config.sandbox.image, {**files, **scripts}, network=True, heavy=True)
    # They share a workspace, so those that the change brings come last, where they can mend nothing.
    waiting = sorted(enumerate(cases), key=lambda each: each[1].id in plan.own_checks)
    try:
        async with sandboxes.open(spec) as sandbox:
            if any(re.search(r"\bgit\b", case.prompt) for case in cases):
                await set_up(sandbox, _MAKE_REPOSITORY)
            await set_up(sandbox, host.setup if host else plan.config.sandbox.setup)
            while waiting:
                keep(await _run(sandbox, *waiting[0], plan.tree, mask))
                del waiting[0]
    except NoResult as trouble:
        for _, case in waiting:
            keep(
                _step(
                    case, trouble.outcome, str(trouble), BackstopResult(output_tail=mask(trouble.output)[-TAIL_CHARS:])
                )
            )


async def _run(sandbox: Sandbox, number: int, case: Case, tree: Tree, mask: Mask) -> Step:
    assert case.check
    check, started = case.check, time.monotonic()
    context = {
        "check_id": case.id.removeprefix("check/"),
        "description": case.assertions[0].text,
        "project_root": ".",
        "source_path": case.file,
        "targets": [path or "." for path in check.targets],
    }
    script = shlex.quote(f"./{check.script_path}") if check.script_path else f'"$TMPDIR/check-{number}.py"'
    python = f'out=$(mktemp -d) && python3 -c {shlex.quote(_WRITE_CONTEXT)} "$out" && python3 {script} "$out.json"'
    done = await sandbox.run(f"{_ACTIVATE}\n{check.command or python}", TIMEOUT, json.dumps(context).encode())
    output, code = mask(done.output), done.exit_code
    if code is None:
        outcome, reason = Outcome.FAIL, f"it ran past its {TIMEOUT} s"
    elif code in (*_NO_TOOL, _KILLED):
        outcome, reason = Outcome.BLOCKED, "it was killed" if code == _KILLED else "a tool is missing from the image"
    elif code and _NEEDS_HISTORY.search(output):
        outcome, reason = Outcome.BLOCKED, "it needs git's history, which its copy lacks"
    elif code and (module := _missing_package(output, tree)):
        outcome, reason = Outcome.BLOCKED, f"the module {module} is not installed; add it to the set-up"
    else:
        last_line = one_line(output.rstrip().rpartition("\n")[2], 200)
        outcome, reason = (
            Outcome.FAIL if code else Outcome.PASS,
            f"exit code {code}{f': {last_line}' if last_line else ''}",
        )
    command = check.command or f"python3 {check.script_path or '(the inline script)'}"
    step = _step(
        case, outcome, reason, BackstopResult(command=command, exit_code=code, output_tail=output[-TAIL_CHARS:])
    )
    return step.model_copy(update={"duration_ms": round((time.monotonic() - started) * 1000)})


def _missing_package(output: str, tree: Tree) -> str | None:
    """One that is not the repository's own."""
    found = re.search(r"ModuleNotFoundError: No module named '(\w+)'\s*$", output)
    return found[1] if found and not any(re.search(rf"(^|/){found[1]}(/|\.py$)", path) for path in tree.files) else None


def _place(case: Case, number: int) -> str:
    return (
        f"{WORKSPACE}/{case.check.script_path}" if case.check and case.check.script_path else f"{TMP}/check-{number}.py"
    )


def _step(case: Case, outcome: Outcome, reason: str, result: BackstopResult) -> Step:
    return step_for(case, outcome, reason).model_copy(update={"surface": "backstop", "result": result})
