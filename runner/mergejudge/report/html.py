"""Renders report.html, a single file that loads nothing from the network.

Every value is escaped, and the page's content security policy allows only our own script.
"""

import base64
import hashlib
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

import jinja2

from mergejudge.core.text import one_line, printable
from mergejudge.report import suites, wording
from mergejudge.report.embedded_files import FileReader
from mergejudge.report.next_steps import next_steps
from mergejudge.report.panels import mark_quotes, panels
from mergejudge.results.activation import activations
from mergejudge.results.folder import Run
from mergejudge.results.lift import lifts

FILE = "report.html"


def write(run: Run, folder: Path, file: Path) -> None:
    """Streams the page to the file: with a thousand cases, it would be the largest thing in memory."""
    reader = FileReader(folder)
    assets = files("mergejudge.report") / "page"
    style = (assets / "report.css").read_text("utf-8")
    script = (assets / "report.js").read_text("utf-8")
    pieces = (
        templates()
        .get_template("report.html.j2")
        .generate(
            run=run,
            steps=wording.worst_first(run.steps),
            lifts=[lift for lift in lifts(run.steps) if lift.graded],
            comparison_lines=wording.comparison_lines(run),
            activations=activations(run.steps),
            next_steps=next_steps(run),
            reader=reader,
            panels=partial(panels, reader=reader),
            style=style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
    with file.open("w", encoding="utf-8", errors="replace") as page:
        page.writelines(map(printable, pieces))


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mergejudge.report", "page"),
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["short"] = one_line
    environment.globals |= {"wording": wording, "suites": suites, "mark_quotes": mark_quotes}
    return environment
