"""What the commands that run in a GitHub job have in common."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from mergejudge.cli.secrets import mask_for
from mergejudge.github.api import Api
from mergejudge.github.job import write_outputs, write_summary
from mergejudge.github.target import Job
from mergejudge.report.markdown import inline
from mergejudge.report.terminal import Terminal

PullOption = Annotated[str, Option(metavar="N", help="The pull request, in a run that was started by hand.")]
ShaOption = Annotated[
    str, Option(metavar="COMMIT", help="Its head commit, as the maintainer reviewed it. Required for a fork.")
]
MatrixOption = Annotated[
    Any, Option(metavar="JSON", parser=json.loads, help="The job's matrix values, which make the default name.")
]


class JobContext:
    """The running job: its event, a client for the API, and its log, outputs and summary."""

    def __init__(self) -> None:
        self.job = Job.read(os.environ)
        self.token = os.environ.get("GITHUB_TOKEN", "").strip()
        self.api = Api(self.job.api_url, self.job.repository, self.token) if self.token else None
        self.terminal = Terminal()
        self.mask = mask_for(os.environ)
        self.terminal.mask = self.mask

    def set_outputs(self, outputs: Mapping[str, str]) -> None:
        if file := os.environ.get("GITHUB_OUTPUT"):
            write_outputs(Path(file), self.mask(dict(outputs)))

    def summarise(self, markdown: str) -> None:
        if file := os.environ.get("GITHUB_STEP_SUMMARY"):
            write_summary(Path(file), self.mask(markdown))

    def warn(self, message: str) -> None:
        self.terminal.say(message, lead="Warning: ", lead_style="yellow")
        self.summarise(f"\n> {inline(message)}\n")
