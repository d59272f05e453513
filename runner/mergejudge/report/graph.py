"""A scenario's steps as a Mermaid graph."""

import re
from collections.abc import Sequence

from mergejudge.core.text import one_line
from mergejudge.report import wording
from mergejudge.results.case_result import CaseResult

MAX_NODES, MAX_EDGES = 60, 200
_FILLS = {"failed": "#cf222e", "blocked": "#6e7781", "gap": "#9a6700", "passed": "#1a7f37"}


def mermaid(worst_first: Sequence[CaseResult]) -> str:
    shown = worst_first[:MAX_NODES]
    nodes = {step.id: f"s{number}" for number, step in enumerate(shown)}
    edges = [
        f"{nodes[id_]} {'-.->' if id_ in step.blocked_by else '-->'} {nodes[step.id]}"
        for step in shown
        for id_ in dict.fromkeys([*step.after, *step.blocked_by])
        if id_ in nodes
    ]
    boxes = [
        f'{nodes[s.id]}["{_text(s.id)}<br>{_text(s.surface)}: {wording.label(s)}"]:::{wording.label(s)}' for s in shown
    ]
    more = [f'more["and {len(worst_first) - MAX_NODES} more"]'] if worst_first[MAX_NODES:] else []
    styles = [f"classDef {label} fill:{fill},stroke:{fill},color:#fff" for label, fill in _FILLS.items()]
    return "\n  ".join(["flowchart LR", *boxes, *more, *edges[:MAX_EDGES], *styles])


def _text(value: str) -> str:
    return re.sub(r"[^\w .-]", lambda found: f"#{ord(found[0])};", one_line(value, 40))
