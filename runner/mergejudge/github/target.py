"""Where a workflow's result belongs."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mergejudge.domain import UserError, Value


class Target(Value):
    api_url: str
    repository: str
    sha: str  # the head: a result on the test merge would be judged in its place
    pull: int | None
    commits: frozenset[str]  # those that evidence for this target may be about
    run_url: str | None


def read_target(environ: Mapping[str, str]) -> Target:
    if missing := [name for name in ("GITHUB_REPOSITORY", "GITHUB_EVENT_PATH") if not environ.get(name)]:
        raise UserError(f"{missing[0]} is not set", "Run publish in a GitHub Actions job")
    try:
        event: Any = json.loads(Path(environ["GITHUB_EVENT_PATH"]).read_bytes())
        pull = event.get("pull_request")
        checked_out = environ.get("GITHUB_SHA", "")
        sha = pull["head"]["sha"] if pull else checked_out
        number = (pull.get("number") or event["number"]) if pull else None
    except (OSError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise UserError(f"The event cannot be read ({error!r})", "Check GITHUB_EVENT_PATH") from None
    if not sha:
        raise UserError("GITHUB_SHA is not set", "Run publish in a GitHub Actions job")
    # Under pull_request_target the default checkout is the base branch, which proves nothing about the head.
    is_test_merge = environ.get("GITHUB_EVENT_NAME") != "pull_request_target"
    repository, server = environ["GITHUB_REPOSITORY"], environ.get("GITHUB_SERVER_URL") or "https://github.com"
    run_id = environ.get("GITHUB_RUN_ID")
    return Target(
        api_url=(environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/"),
        repository=repository,
        sha=sha,
        pull=number,
        commits=frozenset({sha, checked_out} if is_test_merge else {sha}),
        run_url=f"{server}/{repository}/actions/runs/{run_id}" if run_id else None,
    )
