"""The reports that a run folder holds."""

from mergejudge.report import html, junit, markdown
from mergejudge.results.folder import Run, RunFolder


def write_reports(folder: RunFolder, run: Run) -> None:
    """The run was read from the folder, so it is masked already. To mask a report could only break its markup."""
    reports = {
        "summary.md": markdown.render(run),
        "junit.xml": junit.render(run),
    }
    for name, text in reports.items():
        (folder.path / name).write_text(text, encoding="utf-8", errors="replace")
    html.write(run, folder.path, folder.path / html.FILE)
