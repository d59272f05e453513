"""Finds out whether a maintainer accepted a YELLOW, on its own pull request or on those in a merged commit."""

import re
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Self

from mergejudge.core.text import one_line
from mergejudge.core.values import Colour
from mergejudge.github.api import Api, ApiError
from mergejudge.github.queue import pulls_in
from mergejudge.github.record import Record, posted_for_gate
from mergejudge.github.target import Pull, Target
from mergejudge.results.acceptance import COMMAND, Acceptance, AcceptComment, token_for
from mergejudge.results.manifest import HEALED

if TYPE_CHECKING:
    from github.IssueComment import IssueComment

MAX_COMMENTS = 10  # that are checked. Each may cost a request, and anyone can comment
_COMMAND_LINE = re.compile(
    rf"\s*(?P<backticks>`*)\s*{COMMAND.replace(' ', r'[^!-~]+')}(?![\w-])\s*(?P<token>\w*)(?P<rest>.*)",
    re.IGNORECASE | re.DOTALL,
)
_TEAM_MEMBERS = ("OWNER", "MEMBER", "COLLABORATOR")


@dataclass(frozen=True)
class _Command:
    """A comment that starts with the accept command."""

    comment: "IssueComment"
    token: str
    reason: str
    is_quoted: bool  # the command is in backticks, with other text after them

    @classmethod
    def read(cls, comment: "IssueComment") -> Self | None:
        found = _COMMAND_LINE.match(comment.body or "")
        if found is None:
            return None
        backticks = found["backticks"]
        rest = found["rest"].strip()
        reason = one_line(rest.removesuffix(backticks), 500)
        is_quoted = bool(backticks) and (backticks in reason or not rest.endswith(backticks))
        return cls(comment, found["token"].lower(), reason, is_quoted)

    @property
    def user(self) -> str:
        return self.comment.user.login if self.comment.user else "ghost"


def find_acceptance(api: Api, target: Target, record: Record) -> Acceptance:
    if record.colour is not Colour.YELLOW or record.exit_code == 0:
        return Acceptance()
    if target.pull:
        return _on_pull_request(api, target, target.pull, record)
    return _on_landed_commit(api, target, record) if target.has_landed else Acceptance()


def is_command(body: str) -> bool:
    return _COMMAND_LINE.match(body) is not None


@cache
def may_write(api: Api, login: str) -> bool:
    try:
        return api.get(lambda repo: repo.get_collaborator_permission(login)) in ("admin", "write")
    except ApiError as error:
        if error.status == 404:
            return False
        raise


def _on_pull_request(api: Api, target: Target, pull: Pull, record: Record) -> Acceptance:
    earlier = posted_for_gate(api, record, target.sha)
    # A re-run may close some of the accepted gaps. The rest need not be accepted again.
    if earlier and record.gaps and set(record.gaps) < set(earlier.record.gaps_to_accept):
        earlier_gaps = earlier.record.gaps_to_accept
        comments = _accept_comments(api, pull, token_for(earlier_gaps), self_accept=record.self_accept)
        if _valid(comments):
            return Acceptance(is_accepted=True, comments=comments, gaps=earlier_gaps)
    comments = _accept_comments(api, pull, record.token, self_accept=record.self_accept)
    return Acceptance(is_accepted=bool(_valid(comments)), comments=comments, gaps=record.gaps)


def _on_landed_commit(api: Api, target: Target, record: Record) -> Acceptance:
    """Each gap must have been accepted on one of the commit's pull requests, or be intended there."""
    # The pull requests passed the gate, so a healed case is noise here, unless its trials prove a regression.
    remaining = {gap for gap in record.gaps if not gap.startswith(HEALED) or gap in record.regressions}
    if not remaining:
        return Acceptance(is_accepted=True)
    accepted: list[AcceptComment] = []
    seen: set[int] = set()
    for number in pulls_in(api, target):
        if number in seen:
            continue
        seen.add(number)
        pull = Pull.look_up(api, number)
        on_pull = posted_for_gate(api, record, pull.head)
        remaining -= set(on_pull.record.intended if on_pull else ())
        # The token is made from the gaps, so a forged list of gaps would match no comment.
        for gaps in (on_pull.record.gaps_to_accept if on_pull else [], record.gaps):
            if remaining.isdisjoint(gaps):
                continue
            if valid := _valid(_accept_comments(api, pull, token_for(gaps), self_accept=record.self_accept)):
                remaining -= set(gaps)
                accepted.append(valid[0])
        if not remaining:
            break
    return Acceptance(is_accepted=not remaining, comments=accepted)


def _valid(comments: list[AcceptComment]) -> list[AcceptComment]:
    return [comment for comment in comments if not comment.refusal]


def _accept_comments(api: Api, pull: Pull, token: str | None, *, self_accept: bool) -> list[AcceptComment]:
    """The one comment that accepts this token, or else all that were refused."""
    commands = list(filter(None, map(_Command.read, reversed(api.comments(pull.number)))))
    # The likely ones come first, so that other people's comments cannot push them over the limit.
    commands.sort(key=lambda each: (each.token != token, each.comment.author_association not in _TEAM_MEMBERS))
    refused = []
    for command in commands[:MAX_COMMENTS]:
        refusal = _refusal(api, command, pull, token, self_accept=self_accept)
        comment = AcceptComment(
            comment=command.comment.id, user=command.user, reason=command.reason, pull=pull.number, refusal=refusal
        )
        if refusal is None:
            return [comment]
        refused.append(comment)
    return refused


def _refusal(api: Api, command: _Command, pull: Pull, token: str | None, *, self_accept: bool) -> str | None:
    comment = command.comment
    if not comment.user or comment.user.type != "User" or comment.performed_via_github_app:
        return "a bot or an App cannot accept"
    if command.is_quoted:
        return "the comment only quotes the command"
    if command.token != token:
        return "the token is not for these gaps, so copy the command from the latest report"
    if "<reason>" in command.reason or not re.search(r"\w", command.reason):
        return "the comment gives no reason"
    if comment.updated_at != comment.created_at:  # anyone with write access can edit it
        return "the comment was edited, so post a new one"
    if not self_accept and pull.author.lower() in (command.user.lower(), ""):
        return "the author can accept only with self-accept"
    if not may_write(api, command.user):
        return "accepting needs write permission"
    return None
