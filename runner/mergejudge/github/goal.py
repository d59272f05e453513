"""Reads a pull request's description, and the checks that an earlier run generated from it."""

import re
from contextlib import suppress

from mergejudge.github.api import Api, ApiError
from mergejudge.github.record import Stamp, from_marker, posted_on
from mergejudge.github.target import Target
from mergejudge.results.goal import Derived, Goal

MAX_ISSUES = 2
MAX_EARLIER_COMMITS = 2


def read_goal(target: Target, api: Api | None, *, derives_checks: bool) -> Goal:
    """The linked issues are read only for derived checks, since that needs a further permission."""
    if target.pull is None:
        return Goal(skipped="there is no pull request")
    number = target.pull.number
    try:
        if api is None:
            raise ApiError("GITHUB_TOKEN is not set")
        # In a re-run, the event's copy of the pull request is out of date.
        pull = api.get(lambda repo: repo.get_pull(number).complete())
        text = _text(pull.title, pull.body)
        if not derives_checks:
            return Goal(text=text)
        if pull.user and pull.user.type == "Bot":
            return Goal(text=text, skipped="a bot opened this pull request")
        texts = [text, *(f"The issue that it closes: {each}" for each in _linked_issues(api, target, text))]
        return Goal(text="\n\n".join(texts), earlier=_earlier_checks(api, target, number))
    except ApiError as error:
        hint = ". The job needs 'issues: read'" if error.status == 403 else ""
        return Goal(error=f"the description or its issue cannot be read ({error}){hint}")


def _text(title: str, body: str | None) -> str:
    """Drops HTML comments, which hold a template's advice and not the author's words."""
    return re.sub(r"<!--.*?(-->|\Z)", "", f"{title}\n\n{body or ''}", flags=re.DOTALL).strip()


def _linked_issues(api: Api, target: Target, text: str) -> list[str]:
    repository = re.escape(target.job.repository)
    keyword = r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?"
    closing = rf"{keyword} +(?:(?:{repository})?#|https?://[^/ ]+/{repository}/issues/)(\d{{1,9}})"
    issues = []
    for number in list(dict.fromkeys(re.findall(closing, text, re.IGNORECASE)))[:MAX_ISSUES]:
        try:
            issues.append(_issue(api, int(number)))
        except ApiError as error:
            if error.status not in (404, 410):
                raise
    return issues


def _issue(api: Api, number: int) -> str:
    issue = api.get(lambda repo: repo.get_issue(number).complete())
    return _text(issue.title, issue.body)


def _earlier_checks(api: Api, target: Target, number: int) -> Derived | None:
    """People can edit a comment, so it only tells us which commit to look at. The checks come from its check run."""
    heads = []
    for comment in api.comments(number):
        body = comment.body or ""
        if body.startswith("<!-- mergejudge:") and comment.user and comment.user.type == "Bot":
            with suppress(ValueError):
                heads.append(Stamp.model_validate_json(from_marker("stamp", body.partition("\n")[2])).head)
    for head in list(dict.fromkeys(heads))[:MAX_EARLIER_COMMITS] or [target.sha]:
        if not head.isalnum():
            continue
        for posted in posted_on(api, head):
            if posted.record.derived:
                return posted.record.derived
    return None
