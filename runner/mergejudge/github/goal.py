"""What a pull request says that it does, and the checks that an earlier run derived from that."""

import re
from contextlib import suppress

from mergejudge.github.api import Api, ApiError
from mergejudge.github.record import Stamp, posted_on, reveal
from mergejudge.github.target import Target
from mergejudge.results.goal import Derived, Goal

MAX_ISSUES = 2


def read_goal(target: Target, api: Api | None) -> Goal:
    if target.pull is None:
        return Goal(skipped="there is no pull request")
    number = target.pull.number
    try:
        if api is None:
            raise ApiError("GITHUB_TOKEN is not set")
        # The event's copy is old in a re-run.
        pull = api.get(lambda repo: repo.get_pull(number).complete())
        if pull.user and pull.user.type == "Bot":
            return Goal(skipped="a bot opened this pull request")
        text = _text(pull.title, pull.body)
        texts = [text, *(f"The issue that it closes: {each}" for each in _issues(api, target, text))]
        return Goal(text="\n\n".join(texts), earlier=_earlier(api, target, number))
    except ApiError as error:
        hint = ". The job needs 'issues: read'" if error.status == 403 else ""
        return Goal(fault=f"the description or its issue cannot be read ({error}){hint}")


def _text(title: str, body: str | None) -> str:
    """A template's advice to the author is no claim."""
    return re.sub(r"<!--.*?(-->|\Z)", "", f"{title}\n\n{body or ''}", flags=re.DOTALL).strip()


def _issues(api: Api, target: Target, text: str) -> list[str]:
    home = re.escape(target.job.repository)
    closing = (
        rf"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +(?:(?:{home})?#|https?://[^/ ]+/{home}/issues/)(\d{{1,9}})"
    )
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


def _earlier(api: Api, target: Target, number: int) -> Derived | None:
    """A comment only says on which commit to look. The checks come from that commit's check run."""
    heads = []
    for comment in api.comments(number):
        if (body := comment.body or "").startswith("<!-- mergejudge:") and comment.user and comment.user.type == "Bot":
            with suppress(ValueError):
                heads.append(Stamp.model_validate_json(reveal("stamp", body.partition("\n")[2])).head)
    records = (
        each.record
        for head in [*dict.fromkeys(heads)][:2] or [target.sha]
        if head.isalnum()
        for each in posted_on(api, head)
    )
    return next((record.derived for record in records if record.derived), None)
