"""mergejudge fetch"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mergejudge.cli.clients import SandboxKind, refuse_local
from mergejudge.cli.job import InJob, PullOption, ShaOption
from mergejudge.domain import FromPull
from mergejudge.git import GitError
from mergejudge.github import fetching
from mergejudge.github.goal import read_goal
from mergejudge.github.target import dispatched, read_target


def fetch(
    scratch: Annotated[Path, Argument(metavar="DIR", help="A folder for the scratch clone.")],
    path: Annotated[Path, Option(help="The root to judge, in the job's workspace.")] = Path(),
    pr: PullOption = "",
    sha: ShaOption = "",
    checks_from_pr: Annotated[FromPull, Option(help="Unless off, the description is fetched too.")] = FromPull.OFF,
    sandbox: Annotated[SandboxKind, Option(help="The one that the run will use.")] = SandboxKind.DOCKER,
) -> None:
    """Get the head and the base of a job's event, and name them in the step's outputs."""
    here = InJob()
    target = read_target(here.job, here.api, pr, sha)
    fetching.check_consent(target, dispatched(here.job, "sha", sha))
    # Under pull_request, GitHub itself keeps the secrets from such code.
    untrusted = bool(target.pull and target.pull.is_outside and not target.is_restricted)
    if untrusted:
        refuse_local(sandbox)
    here.set_outputs({"head": target.sha})  # from here on, whatever happens is published
    try:
        source = fetching.fetch(target, here.api, here.token, path, scratch.resolve())
    except GitError as error:
        here.warn(f"The commit {target.sha[:12]} could not be fetched: {error}")
        raise typer.Exit(1) from None
    switches = {"untrusted": untrusted, "scratch": source.is_scratch, "all": source.base == target.sha}
    found = {"root": str(source.root.resolve()), "base": source.base, "objects": str(source.objects)}
    if checks_from_pr is not FromPull.OFF:
        (goal := scratch.resolve() / "goal.json").write_text(
            read_goal(target, here.api).model_dump_json(), encoding="utf-8"
        )
        found["goal"] = str(goal)
    here.set_outputs(found | {name: "true" if value else "" for name, value in switches.items()})
    here.terminal.say(f"Judging {target.sha[:12]} against {source.base[:12]}.")
