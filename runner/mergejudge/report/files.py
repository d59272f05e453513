"""The reports that a run folder holds."""

from mergejudge.evidence.folder import Run, RunFolder
from mergejudge.report import html, junit, markdown


def write_reports(folder: RunFolder, run: Run) -> None:
    folder.write("summary.md", markdown.render(run))
    folder.write("junit.xml", junit.render(run))
    folder.write(html.FILE, html.render(run, folder.path))
