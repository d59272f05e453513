"""report.html: one file that loads nothing. All values are escaped, and its policy lets only our own script run."""

import base64
import hashlib
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

import jinja2

from mergejudge.core.text import one_line, printable
from mergejudge.report import wording
from mergejudge.report.panels import marked, panels
from mergejudge.report.stored import Store
from mergejudge.results.activation import activations
from mergejudge.results.folder import Run
from mergejudge.results.lift import lifts

FILE = "report.html"


def write(run: Run, folder: Path, file: Path) -> None:
    """Piece by piece: with a thousand cases, the page would be the largest thing in memory."""
    store = Store(folder)
    style, script = (
        files("mergejudge.report").joinpath(f"page/report.{kind}").read_text("utf-8") for kind in ("css", "js")
    )
    pieces = _template().generate(
        run=run,
        steps=wording.worst_first(run.steps),
        lifts=[lift for lift in lifts(run.steps) if lift.graded],
        activations=activations(run.steps),
        store=store,
        panels=partial(panels, store=store),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with file.open("w", encoding="utf-8", errors="replace") as page:
        page.writelines(map(printable, pieces))


@cache
def _template() -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mergejudge.report", "page"),
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["short"] = one_line
    templates.globals |= {"wording": wording, "marked": marked}
    return templates.get_template("report.html.j2")
