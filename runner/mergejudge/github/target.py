"""Reads a job's event, to find the commit under test and the place where its result is posted."""

import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from mergejudge.core.errors import UserError
from mergejudge.core.nested import at
from mergejudge.core.values import Value
from mergejudge.github.api import Api, ApiError

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class Job(Value):
    """What GitHub tells every job."""

    server_url: str
    api_url: str
    repository: str
    event_name: str
    event: dict[str, Any]
    sha: str
    run_id: int
    workflow: str | None
    id: str = ""  # its key in the workflow
    action: str = ""  # the repository that our action came from

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> Self:
        for name in ("GITHUB_REPOSITORY", "GITHUB_EVENT_PATH"):
            if not environ.get(name):
                raise UserError(f"{name} is not set", "Run this in a GitHub Actions job")
        try:
            return cls(
                server_url=(environ.get("GITHUB_SERVER_URL") or "https://github.com").rstrip("/"),
                api_url=(environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/"),
                repository=environ["GITHUB_REPOSITORY"],
                event_name=environ.get("GITHUB_EVENT_NAME", ""),
                event=json.loads(Path(environ["GITHUB_EVENT_PATH"]).read_bytes()),
                sha=environ.get("GITHUB_SHA", ""),
                run_id=int(environ.get("GITHUB_RUN_ID") or 0),
                workflow=workflow(environ),
                id=environ.get("GITHUB_JOB", ""),
                action=environ.get("ACTION_REPOSITORY", ""),
            )
        except (OSError, ValueError) as error:
            raise UserError(f"The event cannot be read ({type(error).__name__})", "Check GITHUB_EVENT_PATH") from None

    def at(self, *keys: str) -> Any:
        return at(self.event, *keys)

    @property
    def default_ref(self) -> str:
        return f"refs/heads/{self.at('repository', 'default_branch')}"

    @property
    def run_url(self) -> str | None:
        return self.url_of_run(self.run_id)

    def url_of_run(self, run_id: int) -> str | None:
        return f"{self.server_url}/{self.repository}/actions/runs/{run_id}" if run_id else None

    @property
    def workflow_file(self) -> str:
        return (self.workflow or "mergejudge.yml").rpartition("/")[2]


class Pull(Value):
    number: int
    head: str
    base: str = ""
    author: str = ""
    is_fork: bool = True

    @classmethod
    def read(cls, pull: Any) -> Self:
        base_repository = at(pull, "base", "repo", "full_name")
        head_repository = at(pull, "head", "repo", "full_name")
        return cls(
            number=at(pull, "number"),
            head=at(pull, "head", "sha"),
            base=at(pull, "base", "sha") or "",
            author=at(pull, "user", "login") or "",
            is_fork=not base_repository or base_repository != head_repository,
        )

    @classmethod
    def look_up(cls, api: Api, number: int) -> Self:
        return cls.read(api.get(lambda repo: repo.get_pull(number).raw_data))

    @property
    def is_outside(self) -> bool:
        """Whether GitHub withholds the secrets from this pull request's runs."""
        return self.is_fork or self.author == "dependabot[bot]"


class Target(Value):
    job: Job
    sha: str  # the head. If the test merge had a result, GitHub would use that one instead
    pull: Pull | None = None
    base: str | None = None  # if the event names it
    has_landed: bool = False  # in the merge queue or on the default branch, so its pull requests have passed

    @property
    def is_restricted(self) -> bool:
        """Whether GitHub gives this run no secrets, and perhaps only a read-only token."""
        return bool(self.pull and self.pull.is_outside and self.job.event_name == "pull_request")

    def commands_for_maintainer(self, *, can_be_dispatched: bool) -> str | None:
        """The commands with which a maintainer can run this commit with the API keys."""
        if not (self.pull and self.pull.is_outside):
            return None
        if not can_be_dispatched:
            branch = f"{self.sha}:refs/heads/pr-{self.pull.number}"
            return f"git fetch origin {shlex.quote(self.sha)}\ngit push origin {shlex.quote(branch)}"
        repository = f"{self.job.server_url.partition('://')[2]}/{self.job.repository}".removeprefix("github.com/")
        inputs = ["-f", f"pr={self.pull.number}", "-f", f"sha={self.sha}"]
        return shlex.join(["gh", "workflow", "run", self.job.workflow_file, "--repo", repository, *inputs])

    def is_judged_by(self, commit: str | None, parents: list[str]) -> bool:
        """Whether a run on this commit says anything about the target."""
        is_test_merge = parents[1:] == [self.sha] or (commit == self.job.sha and self.job.event_name == "pull_request")
        return commit == self.sha or bool(commit and self.pull and is_test_merge)


def read_target(job: Job, api: Api | None, pr: str = "", sha: str = "") -> Target:
    if job.event_name in ("pull_request_target", "workflow_run"):
        raise UserError(
            f"{job.event_name} gives anyone's pull request your secrets", "Use pull_request and workflow_dispatch"
        )
    try:
        if pull := job.at("pull_request"):
            own = Pull.read({"number": job.at("number"), **pull})
            return Target(job=job, sha=own.head, pull=own)
        if group := job.at("merge_group"):
            return Target(job=job, sha=at(group, "head_sha"), base=at(group, "base_sha"), has_landed=True)
    except (ValueError, TypeError):
        raise UserError("The event names no commit", "Check GITHUB_EVENT_PATH") from None
    pr = dispatch_input(job, "pr", pr)
    sha = dispatch_input(job, "sha", sha).lower()
    if sha and not _COMMIT.fullmatch(sha):
        raise UserError("sha is not a full commit id", f"Give all its {len(job.sha) or 40} characters")
    if pr:
        pull = _dispatched_pull(api, pr, sha)
        return Target(job=job, sha=sha or pull.head, pull=pull)
    if job.event_name == "issue_comment" or not job.sha or sha not in ("", job.sha):
        cause = "There is no pull request to judge" if job.sha else "GITHUB_SHA is not set"
        raise UserError(cause, "Give pr, the pull request's number")
    if job.event_name == "push" and job.at("ref") == job.default_ref:
        before = job.at("before") or ""
        return Target(job=job, sha=job.sha, base=before if before.strip("0") else job.sha, has_landed=True)
    return Target(job=job, sha=job.sha)


def dispatch_input(job: Job, name: str, given: str) -> str:
    """The given value, or else the workflow_dispatch input of that name."""
    return (given or str(job.at("inputs", name) or "")).strip()


def workflow(environ: Mapping[str, str]) -> str | None:
    found = re.search(r"\.github/workflows/[^/]+?\.ya?ml(?=@)", environ.get("GITHUB_WORKFLOW_REF", ""))
    return found[0] if found else None


def _dispatched_pull(api: Api | None, written: str, sha: str) -> Pull:
    found = re.fullmatch(r"(?:#|https?://\S+/pull/)?([0-9]{1,9})/?", written)
    if not found:
        raise UserError("pr is not a pull request's number", "Give the number alone")
    try:
        if api is None:
            raise ApiError("GITHUB_TOKEN is not set")
        return Pull.look_up(api, int(found[1]))
    except ApiError as error:
        if sha:  # enough to show a verdict. With the author unknown, accepting needs self-accept
            return Pull(number=int(found[1]), head=sha)
        raise UserError(f"Pull request {found[1]} cannot be read ({error})", "Check the number, or run again") from None
