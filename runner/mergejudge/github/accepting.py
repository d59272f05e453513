"""Whether a YELLOW was accepted, on its own pull request or on those that make up a merged commit."""

import re
from functools import cache

from mergejudge.core.text import one_line
from mergejudge.core.values import Colour
from mergejudge.github.api import Api, ApiError
from mergejudge.github.queue import pulls_in
from mergejudge.github.record import Record, posted_like
from mergejudge.github.target import Pull, Target
from mergejudge.results.acceptance import COMMAND, Acceptance, AcceptComment, token_for
from mergejudge.results.manifest import HEALED

MAX_HEARD = 10  # each may cost a request, and anyone can comment
# Plain, or with nothing outside its code marks: to quote the line is not to use it.
_USE = re.compile(rf"\s*(`*)\s*{COMMAND.replace(' ', r'[^!-~]+')}(?![\w-])\s*(\w*)(.*)", re.IGNORECASE | re.DOTALL)
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")


def hear(api: Api, target: Target, record: Record) -> Acceptance:
    if record.colour is not Colour.YELLOW or record.exit_code == 0:
        return Acceptance()
    if target.pull:
        earlier = posted_like(api, record, target.sha)
        # A re-run may close some of the accepted gaps. That needs no second word.
        if earlier and record.gaps and set(record.gaps) < set(earlier.record.asked):
            words = _words(api, target.pull, token_for(earlier.record.asked), self_accept=record.self_accept)
            if any(not word.refusal for word in words):
                return Acceptance(opens=True, words=words, gaps=earlier.record.asked)
        words = _words(api, target.pull, record.token, self_accept=record.self_accept)
        return Acceptance(opens=any(not word.refusal for word in words), words=words, gaps=record.gaps)
    return _hear_landed(api, target, record) if target.has_landed else Acceptance()


def is_command(body: str) -> bool:
    return _USE.match(body) is not None


@cache
def may_write(api: Api, login: str) -> bool:
    try:
        return api.get(lambda repo: repo.get_collaborator_permission(login)) in ("admin", "write")
    except ApiError as error:
        if error.status == 404:
            return False
        raise


def _hear_landed(api: Api, target: Target, record: Record) -> Acceptance:
    """A pass after a critique is noise here, unless the trials prove a regression: its pull request passed the gate."""
    left = {gap for gap in record.gaps if not gap.startswith(HEALED) or gap in record.regressions}
    accepted: list[AcceptComment] = []
    heard: set[int] = set()
    for number in pulls_in(api, target) if left else ():
        if number in heard:
            continue
        heard.add(number)
        pull = Pull.look_up(api, number)
        theirs = posted_like(api, record, pull.head)
        # The token is made from the gaps, so a forged list would match no comment.
        for gaps in (theirs.record.asked if theirs else [], record.gaps):
            words = _words(api, pull, token_for(gaps), self_accept=record.self_accept) if left & set(gaps) else []
            if valid := [word for word in words if not word.refusal]:
                left, accepted = left - set(gaps), [*accepted, valid[0]]
        if not left:
            break
    return Acceptance(opens=not left, words=accepted)


def _words(api: Api, pull: Pull, token: str | None, *, self_accept: bool) -> list[AcceptComment]:
    comments = reversed(api.comments(pull.number))
    uses = [(comment, found) for comment in comments if (found := _USE.match(comment.body or ""))]
    uses.sort(key=lambda use: (use[1][2].lower() != token, use[0].author_association not in _INSIDERS))
    words = []
    for comment, use in uses[:MAX_HEARD]:
        user, reason = (
            comment.user.login if comment.user else "ghost",
            one_line(use[3].strip().removesuffix(use[1]), 500),
        )
        if not comment.user or comment.user.type != "User" or comment.performed_via_github_app:
            refusal = "a bot or an App cannot accept"
        elif use[1] and (use[1] in reason or not use[3].rstrip().endswith(use[1])):
            refusal = "it only quotes the line"
        elif use[2].lower() != token:
            refusal = "the token is not for these gaps"
        elif "<reason>" in reason or not re.search(r"\w", reason):
            refusal = "it gives no reason"
        elif comment.updated_at != comment.created_at:  # anyone with write access can edit it
            refusal = "the comment was edited, so post a new one"
        elif not self_accept and pull.author.lower() in (user.lower(), ""):
            refusal = "the author can accept only with self-accept"
        elif not may_write(api, user):
            refusal = "it needs write permission"
        else:
            return [AcceptComment(comment=comment.id, user=user, reason=reason, pull=pull.number)]
        words.append(AcceptComment(comment=comment.id, user=user, reason=reason, pull=pull.number, refusal=refusal))
    return words
