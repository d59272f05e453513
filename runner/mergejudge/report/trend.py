"""Renders one page that plots each suite's score over several runs."""

from collections import defaultdict
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from mergejudge.core.text import printable
from mergejudge.report.html import templates
from mergejudge.report.suites import suites_in
from mergejudge.results.folder import Run


def write(runs: Mapping[Path, Run], file: Path) -> bool:
    """Says whether any run has a suite. If none has, nothing is written."""
    points = defaultdict(list)
    for folder, run in sorted(runs.items(), key=lambda each: each[1].manifest.recorded_at if each[1].manifest else ""):
        for step, result in suites_in(run.steps):
            points[result.name].append((folder.name, run, step, result.score))
    if points:
        style = (files("mergejudge.report") / "page/report.css").read_text("utf-8")
        page = templates().get_template("trend.html.j2").render(points=points, style=style)
        file.write_text(printable(page), encoding="utf-8", errors="replace")
    return bool(points)
