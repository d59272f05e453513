"""Fetches the head and the base commit, since a job's checkout may be shallow, missing or of another commit."""

import base64
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mergejudge.core.errors import UserError
from mergejudge.core.git import NO_CONFIG, GitError, commit_of, git, parents_of, prefix_of
from mergejudge.github.api import Api, ApiError
from mergejudge.github.target import Job, Target
from mergejudge.github.workflows import Workflows


@dataclass(frozen=True)
class Source:
    root: Path
    base: str
    objects: Path  # the git objects folder that has the base
    is_scratch: bool  # root is in our own clone, because the job's checkout is of another commit


def check_reviewed_commit(target: Target, sha: str) -> None:
    """A run that a maintainer starts by hand may use the keys only on the commit that they reviewed."""
    pull = target.pull
    if pull is None or target.job.at("pull_request"):
        return
    if not pull.base:
        raise UserError(f"Pull request {pull.number} cannot be read", "Check the number, or run again")
    if pull.is_fork and not sha:
        raise UserError("This pull request comes from a fork", f"Review its head, {pull.head}, and give that as sha")
    if target.sha != pull.head:
        raise UserError(f"The pull request's head is now {pull.head}", "Review that commit, and give it as sha")


def is_on_default_branch(job: Job) -> bool:
    """If so, the running workflow has been merged, and its inputs can be trusted."""
    return job.at("ref") == job.default_ref or job.event_name == "schedule"


def base_and_head(target: Target, api: Api | None, clone: "Clone") -> tuple[Workflows, Workflows]:
    """The running workflow is the one in the job's commit, whatever was checked out. Raises GitError."""
    job = target.job
    head = clone.fetch(job.sha)
    base = head
    if not is_on_default_branch(job):
        is_test_merge = job.event_name == "pull_request" and head != target.sha
        parents = parents_of(clone.path, head) if is_test_merge else []
        base = parents[0] if parents else target.base or _merge_base(target, api)
    return clone.workflows(base), clone.workflows(head)


def fetch(target: Target, api: Api | None, clone: "Clone", path: Path) -> Source:
    """The checkout is preferred, since only it has the submodules and large files that the workflow asked for."""
    commit = commit_of(path)
    parents = parents_of(path)
    is_scratch = not target.is_judged_by(commit, parents)
    if commit is None or is_scratch:
        inner = prefix_of(path) if commit else path
        commit = clone.check_out()
        path = clone.path / inner
        parents = parents_of(clone.path)
    base = parents[0] if commit != target.sha and parents else target.base or _merge_base(target, api)
    with suppress(GitError):  # the run then reports a base that cannot be read
        clone.fetch(base)
        if commit != target.sha:
            clone.fetch(target.sha)
    return Source(path, base, clone.path / ".git/objects", is_scratch)


def _merge_base(target: Target, api: Api | None) -> str:
    branch = target.pull.base if target.pull else target.job.at("repository", "default_branch")
    if api and branch:
        with suppress(ApiError):
            return api.get(
                lambda repo: repo.compare(branch, target.sha, comparison_commits_per_page=1).merge_base_commit.sha
            )
    return "unknown base"


class Clone:
    def __init__(self, scratch: Path, target: Target, token: str) -> None:
        self.path = scratch / "clone" / target.job.repository.rpartition("/")[2]
        self._target = target
        self._fetched: dict[str, str] = {}
        self._url = f"{target.job.server_url}/{target.job.repository}"
        # The token goes in the environment, so that it is in no file and on no command line.
        login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        header = {
            "GIT_CONFIG_KEY_0": f"http.{target.job.server_url}/.extraheader",
            "GIT_CONFIG_VALUE_0": f"Authorization: Basic {login}",
        }
        self._env = {**NO_CONFIG, **header, "GIT_CONFIG_COUNT": "1" if token else "0"}
        self.path.mkdir(parents=True)
        object_format = "sha256" if len(target.sha) == 64 else "sha1"
        git(self.path, "init", "--quiet", "--template=", f"--object-format={object_format}", env=self._env)

    def fetch(self, ref: str) -> str:
        def try_to_fetch() -> str:
            git(self.path, "fetch", "--quiet", "--no-tags", "--depth=1", "--", self._url, ref, env=self._env)
            commit = git(self.path, "rev-parse", "FETCH_HEAD")
            # With a ref, the next fetch can leave out the files that this commit has.
            git(self.path, "update-ref", f"refs/fetched/{commit}", commit, env=self._env)
            return commit

        if ref not in self._fetched:
            try:
                self._fetched[ref] = try_to_fetch()
            except GitError:
                self._fetched[ref] = try_to_fetch()
        return self._fetched[ref]

    def workflows(self, ref: str) -> Workflows:
        return Workflows(self.path, self.fetch(ref), self._target.job.action)

    def check_out(self) -> str:
        """Checks out GitHub's test merge, or the head if there are conflicts or the merge is not made yet."""
        target = self._target
        commit = None
        if target.pull:
            with suppress(GitError):
                merge = self.fetch(f"refs/pull/{target.pull.number}/merge")
                commit = merge if parents_of(self.path, merge)[1:] == [target.sha] else None
        commit = commit or self.fetch(target.sha)
        git(self.path, "checkout", "--quiet", "--detach", commit, env=self._env)
        return commit
