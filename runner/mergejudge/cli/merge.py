"""mergejudge merge: merges the shards of a run, and gives its verdict."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from mergejudge.cli import flags
from mergejudge.interop.eval_banana import merge_reports
from mergejudge.interop.loopy_loop import write_signals
from mergejudge.report.files import write_reports
from mergejudge.report.terminal import Terminal
from mergejudge.results.folder import RunFolder
from mergejudge.run import merging


def merge(
    shards: Annotated[list[Path], Argument(metavar="DIR...", help="The shards' run folders, or a folder of them.")],
    out: Annotated[Path | None, flags.like("out")] = None,
    fail_on: flags.FailOnOption = None,
) -> None:
    """Merge the shards of a run, and give the verdict of the whole run."""
    terminal = Terminal()
    shard_folders = merging.run_folders(shards)  # listed first, since our own run folder may be created among them
    folder = RunFolder(out, terminal.mask)
    run, merged = merging.merge(shard_folders, folder)
    write_signals(folder, run)
    merge_reports(folder, run, merged)
    write_reports(folder, run)
    terminal.show(run)
    terminal.say(str(folder.path), lead="Run folder: ")
    raise typer.Exit(run.exit_code(fail_on))
