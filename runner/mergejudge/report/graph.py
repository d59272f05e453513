"""Draws a scenario's steps and their dependencies as a Mermaid graph."""

import re
from collections.abc import Sequence

from mergejudge.core.text import one_line
from mergejudge.report.wording import Status, status
from mergejudge.results.case_result import CaseResult

MAX_NODES = 60
MAX_EDGES = 200
_FILLS = {Status.FAILED: "#cf222e", Status.BLOCKED: "#6e7781", Status.GAP: "#9a6700", Status.PASSED: "#1a7f37"}


def mermaid(worst_first: Sequence[CaseResult]) -> str:
    shown = worst_first[:MAX_NODES]
    nodes = {step.id: f"s{number}" for number, step in enumerate(shown)}
    boxes = []
    edges = []
    for step in shown:
        caption = f"{_escaped(step.id)}<br>{_escaped(step.surface)}: {status(step)}"
        boxes.append(f'{nodes[step.id]}["{caption}"]:::{status(step)}')
        for dependency in dict.fromkeys([*step.after, *step.blocked_by]):
            if dependency in nodes:
                arrow = "-.->" if dependency in step.blocked_by else "-->"
                edges.append(f"{nodes[dependency]} {arrow} {nodes[step.id]}")
    if len(worst_first) > MAX_NODES:
        boxes.append(f'more["and {len(worst_first) - MAX_NODES} more"]')
    styles = [f"classDef {name} fill:{fill},stroke:{fill},color:#fff" for name, fill in _FILLS.items()]
    return "\n  ".join(["flowchart LR", *boxes, *edges[:MAX_EDGES], *styles])


def _escaped(text: str) -> str:
    return re.sub(r"[^\w .-]", lambda found: f"#{ord(found[0])};", one_line(text, 40))
