"""Posts a tested patch as review suggestions, if all of its lines are in the pull request's diff."""

import re
from collections.abc import Sequence
from typing import Any

from mergejudge.core.text import code_fence
from mergejudge.github.api import Api
from mergejudge.github.record import Record
from mergejudge.results.repair import Suggestion

MAX_SUGGESTIONS = 20
_ADVICE = "mergejudge tested this patch as a whole. Add all its suggestions to one batch, and commit that."


def suggest(api: Api, pull: int, record: Record, suggestions: Sequence[Suggestion]) -> None:
    """Posts at most one review per commit, since a review cannot be deleted."""
    if len(suggestions) > MAX_SUGGESTIONS:
        return
    files = api.listed(f"files of {pull}", lambda repo: repo.get_pull(pull).get_files())
    diffs = {each.filename: each.patch or "" for each in files}
    if not all(_is_in_diff(diffs.get(each.file, ""), each) for each in suggestions):
        return
    marker = f"<!-- mergejudge-patch:{record.name} -->"
    head = record.stamp.head
    for review in api.listed(f"reviews of {pull}", lambda repo: repo.get_pull(pull).get_reviews()):
        is_marked = (review.body or "").startswith(marker) and review.commit_id == head
        if is_marked and review.user and (review.user.type == "Bot" or review.user.login == api.login):
            return
    body = f"{marker}\n{_ADVICE}"
    comments = [_comment(each) for each in suggestions]
    api.send(lambda repo: repo.get_pull(pull).create_review(repo.get_commit(head), body, "COMMENT", comments))


def _is_in_diff(diff: str, suggestion: Suggestion) -> bool:
    """It must be within one hunk and match the text there, because a test merge may have other line numbers."""
    for start, body in re.findall(r"^@@ -[\d,]+ \+(\d+).*((?:\n(?!@@).*)*)", diff, re.MULTILINE):
        lines = [line[1:] for line in body.split("\n") if line[:1] in ("+", " ")]
        offset = suggestion.line - int(start)
        if offset >= 0 and lines[offset : offset + len(suggestion.old)] == suggestion.old:
            return True
    return False


def _comment(suggestion: Suggestion) -> Any:
    text = "".join(f"{line}\n" for line in suggestion.new)
    last = suggestion.line + len(suggestion.old) - 1
    fence = code_fence(text)
    span = {"start_line": suggestion.line, "start_side": "RIGHT"} if last > suggestion.line else {}
    return {"path": suggestion.file, "body": f"{fence}suggestion\n{text}{fence}", "line": last, "side": "RIGHT", **span}
