"""What the commands that run in a GitHub job share."""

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
ShaOption = Annotated[str, Option(metavar="COMMIT", help="Its head, as the maintainer saw it. A fork requires it.")]
MatrixOption = Annotated[Any, Option(metavar="JSON", parser=json.loads, help="The job's values: the default name.")]


class InJob:
    def __init__(self) -> None:
        self.job = Job.read(os.environ)
        self.token = os.environ.get("GITHUB_TOKEN", "").strip()
        self.api = Api(self.job.api_url, self.job.repository, self.token) if self.token else None
        self.terminal = Terminal()
        self.mask = self.terminal.mask = mask_for(os.environ)

    def set_outputs(self, outputs: Mapping[str, str]) -> None:
        if file := os.environ.get("GITHUB_OUTPUT"):
            write_outputs(Path(file), self.mask(dict(outputs)))

    def summarise(self, markdown: str) -> None:
        if file := os.environ.get("GITHUB_STEP_SUMMARY"):
            write_summary(Path(file), self.mask(markdown))

    def warn(self, fault: str) -> None:
        self.terminal.say(fault, lead="Warning: ", lead_style="yellow")
        self.summarise(f"\n> {inline(fault)}\n")
