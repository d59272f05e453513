"""Finds the pull requests that make up a commit in the merge queue or on the default branch."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from mergejudge.github.api import Api, ApiError, raw_request
from mergejudge.github.record import posted_on
from mergejudge.github.target import Pull, Target


def pulls_in(api: Api, target: Target) -> Iterator[int]:
    """Yields the newest first, because it is usually the only one needed. A number may be repeated.

    A queue that squashes or rebases makes commits that belong to no pull request until they are merged. Until then,
    each pull request's last commit is the tip of a branch that is named after it.
    """
    if newest := _newest(target):
        yield newest
        branch = (target.job.at("merge_group", "base_ref") or "").removeprefix("refs/heads/")
        refs = api.get(lambda repo: repo.get_git_matching_refs(f"heads/gh-readonly-queue/{branch}/pr-").get_page(0))
        queued = {ref.object.sha: _number_in(ref.ref) for ref in refs}
        # The group's base may be an entry ahead of it, and the branch may have taken in such entries since.
        starts = [branch, target.base]
    else:
        yield from _merged_as(api, target.sha)
        queued = {}
        starts = [target.base]
    for commit in _commits_below(api, target.sha, starts):
        number = queued.get(commit)
        yield from [number] if number else _merged_as(api, commit)


def run_with_results(api: Api, target: Target, name: str) -> int | None:
    """The id of the run that had an API key and gave this gate's verdict on the queued pull request's head."""
    number = _newest(target)
    if number is None:
        return None
    try:
        posted = posted_on(api, Pull.look_up(api, number).head)
    except (ValueError, LookupError, TypeError):
        raise ApiError("GitHub's answer was not understood") from None
    stamps = [each.record.stamp for each in posted if each.record.name == name and not each.record.stamp.keyless]
    complete_first = sorted(stamps, key=lambda stamp: bool(stamp.only))
    return complete_first[0].run_id if complete_first else None


def _newest(target: Target) -> int | None:
    return _number_in(target.job.at("merge_group", "head_ref") or "")


def _number_in(ref: str) -> int | None:
    found = re.search(r"/pr-(\d+)-\w+$", ref)
    return int(found[1]) if found else None


def _merged_as(api: Api, commit: str) -> list[int]:
    pulls = api.listed(f"pulls of {commit}", lambda repo: repo.get_commit(commit).get_pulls())
    return [pull.number for pull in pulls if pull.merged_at]


def _commits_below(api: Api, head: str, starts: list[str | None]) -> Iterator[str]:
    """Follows first parents down to the oldest of `starts`. The request is raw, since PyGithub would page it."""
    parents: dict[str, str] = {}
    for start in filter(None, starts):
        for each in api.get(raw_request("GET", f"compare/{quote(start)}...{head}"))["commits"]:
            if each["parents"]:
                parents[each["sha"]] = each["parents"][0]["sha"]
    commit = parents.get(head, "")
    while commit in parents:
        yield commit
        commit = parents[commit]
