"""What a pull request says that it does, and the checks that an earlier run derived from that."""

import re
from contextlib import suppress

from mergejudge.evidence.goal import Derived, Goal
from mergejudge.github.api import Api, ApiError
from mergejudge.github.record import Stamp, posted_on, reveal
from mergejudge.github.target import Target
from mergejudge.nested import at

MAX_ISSUES = 2


def read_goal(target: Target, api: Api | None) -> Goal:
    if target.pull is None:
        return Goal(skipped="there is no pull request")
    try:
        if api is None:
            raise ApiError("GITHUB_TOKEN is not set")
        # The event's copy is old in a re-run.
        pull = api.get(f"pulls/{target.pull.number}")
        if at(pull, "user", "type") == "Bot":
            return Goal(skipped="a bot opened this pull request")
        texts = [
            _text(pull),
            *(f"The issue that it closes: {_text(each)}" for each in _issues(api, target, _text(pull))),
        ]
        return Goal(text="\n\n".join(texts), earlier=_earlier(api, target, target.pull.number))
    except ApiError as error:
        hint = ". The job needs 'issues: read'" if error.status == 403 else ""
        return Goal(fault=f"the description or its issue cannot be read ({error}){hint}")


def _text(entry: object) -> str:
    """A template's advice to the author is no claim."""
    return re.sub(r"<!--.*?(-->|\Z)", "", f"{at(entry, 'title')}\n\n{at(entry, 'body') or ''}", flags=re.DOTALL).strip()


def _issues(api: Api, target: Target, text: str) -> list[object]:
    home = re.escape(target.job.repository)
    closing = (
        rf"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +(?:(?:{home})?#|https?://[^/ ]+/{home}/issues/)(\d{{1,9}})"
    )
    issues = []
    for number in list(dict.fromkeys(re.findall(closing, text, re.IGNORECASE)))[:MAX_ISSUES]:
        try:
            issues.append(api.get(f"issues/{number}"))
        except ApiError as error:
            if error.status not in (404, 410):
                raise
    return issues


def _earlier(api: Api, target: Target, number: int) -> Derived | None:
    """A comment only says on which commit to look. The checks come from that commit's check run."""
    heads = []
    for comment in api.listed(f"issues/{number}/comments"):
        if (body := comment.get("body") or "").startswith("<!-- mergejudge:") and at(comment, "user", "type") == "Bot":
            with suppress(ValueError):
                heads.append(Stamp.model_validate_json(reveal("stamp", body.partition("\n")[2])).head)
    records = (
        each.record
        for head in [*dict.fromkeys(heads)][:2] or [target.sha]
        if head.isalnum()
        for each in posted_on(api, head)
    )
    return next((record.derived for record in records if record.derived), None)
