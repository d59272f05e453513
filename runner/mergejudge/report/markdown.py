"""The comment, the check's summary and the job summary: one text, in which all values are escaped by default."""

import re
from collections.abc import Sequence
from functools import cache

import jinja2

from mergejudge.core.text import code_fence, one_line, printable
from mergejudge.report import wording
from mergejudge.report.graph import mermaid
from mergejudge.results.acceptance import COMMAND
from mergejudge.results.activation import activations
from mergejudge.results.case_result import CheckResult, StepResult, TaskResult
from mergejudge.results.folder import Run
from mergejudge.results.lift import lifts
from mergejudge.results.manifest import RUBRIC_CHANGED
from mergejudge.results.repair import Patch, Repair

MAX_BYTES = 60_000  # fits a comment and a check's summary alike
_SLOT = "<!-- mergejudge-standing -->"
_MARKUP = re.compile(r"[&<>`*\[\]|~\\$#]|(?<![^\W_])_|_(?![^\W_])")
_LINKS_ITSELF = re.compile(r"@(?=\w)|#(?=\d)|GH-(?=\d)|:(?=//)|www(?=\.)", re.IGNORECASE)


class Markdown(str):
    """Already safe to post."""


def inline(value: object) -> str:
    """Entities hold in Markdown and inside HTML tags alike. A zero-width space stops mentions and links."""
    if isinstance(value, Markdown):
        return value
    text = _LINKS_ITSELF.sub(lambda found: f"{found[0]}\u200b", one_line(str(value)))
    return Markdown(_MARKUP.sub(lambda found: f"&#{ord(found[0])};", text))


def block(text: str, language: str = "text") -> Markdown:
    content = printable(text).strip("\n")
    fence = code_fence(content)
    content = content.replace("<!-- mergejudge", "<!--\u200b mergejudge")
    return Markdown(f"{fence}{language}\n{content}\n{fence}")


def as_link(url: str | None) -> Markdown | None:
    return Markdown(re.sub(r"[\s()<>]", "", url)) if url else None


def render(run: Run, run_url: str | None = None, max_bytes: int = MAX_BYTES) -> str:
    """Where there is too much to say, whole cases are left out, the best first, and counted."""
    ranked = wording.worst_first(run.steps)
    scenario = [step for step in ranked if step.kind == "step"]
    repair, checks = (run.manifest.repair, run.manifest.derived) if run.manifest else (None, None)
    derived = {each.description: each.instructions for each in checks.checks} if checks else {}
    planned = {step.id for step in run.steps}
    measured = [lift for lift in lifts(run.steps) if lift.graded]
    entries = {
        "problems": [_part("problem", problem=each) for each in (run.manifest.problems[1:] if run.manifest else [])],
        "backstops": [_part("backstop", step=step) for step in ranked if step.kind == "backstop"],
        "waived": [_part("waived", waived=each) for each in (run.manifest.waived if run.manifest else [])],
        "notes": [_part("note", note=each) for each in (run.manifest.setting.notes if run.manifest else [])],
        "lifts": [_part("lift", lift=lift) for lift in measured],
        "triggers": [_part("triggers", activation=each) for each in activations(run.steps)],
        "remarks": [_part("note", note=remark) for lift in measured for remark in wording.lift_remarks(lift)],
        "moves": [
            _part("move", gap=gap) for gap in (run.manifest.gaps if run.manifest else []) if gap.code == RUBRIC_CHANGED
        ],
        "patches": [_part("patch", patch=each, offered=each is repair.offer) for each in _offer_first(repair)]
        if repair
        else [],
        "advice": [
            _part("check", step=step, derived=derived) for step in (run.manifest.advice if run.manifest else [])
        ],
        "findings": [
            _part("finding", step=step, blocks=wording.held_up_by(step, run.steps))
            for step in ranked
            if wording.label(step) != "passed" and not (step.blocked_by and planned.issuperset(step.blocked_by))
        ],
        "graph": [block(mermaid(scenario), "mermaid")] if scenario else [],
        "folds": [
            _part({"task": "case", "step": "step"}.get(step.kind, "check"), step=step, derived=derived)
            for step in ranked
            if isinstance(step.result, TaskResult | CheckResult | StepResult)
        ],
    }
    room = max_bytes - 8_000  # the frame: headline, advice and footer
    kept: dict[str, list[Markdown]] = {}
    for name, parts in entries.items():
        share = {
            "folds": room,
            "findings": room // 2,
            "moves": room // 2,
            "graph": room // 2,
            "patches": room // 2,
            "advice": room // 2,
            "backstops": room // 3,
        }.get(name, room // 8)
        kept[name] = _what_fits(parts, share)
        room -= sum(len(part.encode()) + 2 for part in kept[name])
    left_out = {name: len(parts) - len(kept[name]) for name, parts in entries.items()}
    return _part("comment", run=run, link=as_link(run_url), left_out=left_out, slot=Markdown(_SLOT), **kept) + "\n"


def with_standing(report: str, **standing: object) -> str:
    """What only publishing knows, put below the headline in place of what an earlier publishing put there."""
    head, _, rest = report.partition(f"{_SLOT}\n")
    text = _part("standing", command=Markdown(COMMAND), **standing)
    return f"{head}{_SLOT}\n" + (f"\n{text}\n\n{_SLOT}\n" if text else "") + rest.rpartition(f"{_SLOT}\n")[2]


def _offer_first(repair: Repair) -> list[Patch]:
    return sorted(repair.patches, key=lambda patch: patch is not repair.offer)


def _what_fits(parts: Sequence[Markdown], room: int) -> list[Markdown]:
    kept = []
    for part in parts:
        if (size := len(part.encode()) + 2) <= room:
            kept.append(part)
            room -= size
    return kept


def _part(template: str, **values: object) -> Markdown:
    return Markdown(_templates().get_template(f"{template}.md.j2").render(values).strip())


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mergejudge.report"),
        undefined=jinja2.StrictUndefined,
        finalize=inline,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"block": block, "short": one_line}
    templates.globals |= {
        "wording": wording,
        "icons": {"failed": "❌", "healed": "🩹", "blocked": "🚧", "gap": "❔", "tolerated": "〰️", "passed": "✅"},
        "marks": {"fail": "❌", "unknown": "❔", "pass": "✅"},
    }
    return templates
