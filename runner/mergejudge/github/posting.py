"""One check run, one comment and one commit status per gate. An older run leaves a newer one's alone."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mergejudge.core.text import fingerprint, shorten
from mergejudge.core.values import Colour
from mergejudge.github.api import Api, ApiError
from mergejudge.github.record import Record, Stamp, hide, posted_like, reveal
from mergejudge.github.suggestions import suggest
from mergejudge.results.case_result import Annotation
from mergejudge.results.repair import Suggestion

if TYPE_CHECKING:
    from github.IssueComment import IssueComment

MAX_ANNOTATIONS = 50
_ACTIONS_BOT = "github-actions[bot]"
_PERMISSIONS = {"check": "checks", "comment": "pull-requests", "review": "pull-requests", "status": "statuses"}


@dataclass(frozen=True)
class Result:
    record: Record
    report: str
    opens: bool
    accepted: bool
    link: str | None
    annotations: list[Annotation] | None = None  # None: as they are
    suggestions: Sequence[Suggestion] = ()

    @property
    def title(self) -> str:
        record = self.record
        if self.opens and record.colour is not Colour.GREEN:
            return f"{record.colour}, {'accepted' if self.accepted else 'not blocking'}: {record.reason}"
        return f"{record.colour}: {record.reason}"


def post(api: Api, pull: int | None, result: Result) -> dict[str, ApiError]:
    """Returns what could not be posted, and why."""
    record = result.record
    comment = _Comment(api, pull, result) if pull else None
    with suppress(Exception):  # then it is posted unseen
        earlier = posted_like(api, record, record.stamp.head)
        stamps = [*([earlier.record.stamp] if earlier else []), *(comment.stamps() if comment else [])]
        # A partial run has a check of its own.
        rivals = (each for each in stamps if (each.head, not each.only) == (record.stamp.head, not record.stamp.only))
        if any(each.outranks(record.stamp) for each in rivals):
            return {}
    jobs: dict[str, Callable[[], None]] = {"check": lambda: _check(api, result)}
    if not record.stamp.only:
        jobs["status"] = lambda: _status(api, result)
    if comment:
        jobs["comment"] = comment.upsert
    if pull and result.suggestions:
        jobs["review"] = lambda: suggest(api, pull, record, result.suggestions)
    faults = {}
    for what, job in jobs.items():
        try:
            api.retrying(job)
        except ApiError as error:
            faults[what] = error
        except Exception as error:  # whatever the answer held, the verdict stands
            faults[what] = ApiError(f"GitHub's answer was not understood ({type(error).__name__})")
    return faults


def explain(faults: dict[str, ApiError], *, is_outside: bool) -> list[str]:
    if is_outside and faults and all(error.status == 403 for error in faults.values()):
        return ["This job's token is read-only, so the job's summary is the only report."]
    return [
        f"The {what} was not posted: {error}."
        + f" The job needs '{_PERMISSIONS[what]}: write'." * (error.status == 403)
        for what, error in faults.items()
    ]


def _check(api: Api, result: Result) -> None:
    """Made already completed, so that none is ever left spinning."""
    record, earlier = result.record, posted_like(api, result.record, result.record.stamp.head)
    marks = [_annotation(each) for each in (result.annotations or [])[:MAX_ANNOTATIONS]]
    if result.annotations is not None:
        record = record.model_copy(update={"annotations": fingerprint(marks) if marks else ""})
    # A neutral check passes, so a closed gate is never neutral.
    closed = "failure" if record.colour is Colour.RED else "action_required"
    output: dict[str, Any] = {"title": shorten(result.title, 200), "summary": result.report, "text": record.hidden()}
    fields: dict[str, Any] = {
        "name": record.check_name,
        "status": "completed",
        "conclusion": "success" if record.colour is Colour.GREEN else "neutral" if result.opens else closed,
    }
    # Annotations can only be added, so a check with others is replaced by a new one.
    if earlier and earlier.record.annotations in ("", record.annotations):
        added = {"annotations": marks} if marks and not earlier.record.annotations else {}
        try:
            api.send(lambda repo: repo.get_check_run(earlier.check_id).edit(**fields, output=output | added))
            return
        except ApiError as error:
            if error.status != 403:  # which it is for another App's
                raise
    api.send(
        lambda repo: repo.create_check_run(**fields, head_sha=record.stamp.head, output=output | {"annotations": marks})
    )


def _annotation(annotation: Annotation) -> dict[str, str | int]:
    return {
        "path": annotation.file,
        **dict.fromkeys(("start_line", "end_line"), annotation.line),
        "annotation_level": "failure" if annotation.is_failure else "warning",
        "title": annotation.title,
        "message": annotation.message,
    }


def _status(api: Api, result: Result) -> None:
    state = "success" if result.opens else "error" if result.record.is_incomplete else "failure"
    set_status(api, result.record, state, result.title, result.link)


def set_status(api: Api, record: Record, state: str, description: str, link: str | None) -> None:
    fields = {
        "context": record.status_name,
        # A description takes no character of four bytes.
        "description": shorten("".join(char for char in description if ord(char) < 0x10000), 140),
        **({"target_url": link} if link else {}),
    }
    api.send(lambda repo: repo.get_commit(record.stamp.head).create_status(state, **fields))


class _Comment:
    def __init__(self, api: Api, pull: int, result: Result) -> None:
        self._api, self._pull, self._stamp = api, pull, result.record.stamp
        self._marker = f"<!-- mergejudge:{result.record.name} -->\n"
        self._body = f"{self._marker}{hide('stamp', self._stamp)}\n{result.report}"
        self._creations = 0

    def upsert(self) -> None:
        if not (ours := self._ours()):
            self._creations += 1
            self._api.send(lambda repo: repo.get_issue(self._pull).create_comment(self._body))
            if self._creations == 1:
                return
            self._api.forget()  # a try that seemed to fail may show up only now
            ours = self._ours()
        elif any(stamp.outranks(self._stamp) for stamp in self.stamps()):
            return
        else:
            self._api.send(lambda repo: repo.get_issue(self._pull).get_comment(ours[0].id).edit(self._body))
        for double in ours[1:]:
            self._delete(double.id)

    def _delete(self, id_: int) -> None:
        self._api.send(lambda repo: repo.get_issue(self._pull).get_comment(id_).delete())

    def stamps(self) -> Iterator[Stamp]:
        for comment in self._ours():
            with suppress(ValueError):
                yield Stamp.model_validate_json(reveal("stamp", comment.body.removeprefix(self._marker)))

    def _ours(self) -> list["IssueComment"]:
        """Anyone can paste the marker, so the author must fit too."""
        marked = [
            each for each in self._api.comments(self._pull) if each.user and (each.body or "").startswith(self._marker)
        ]
        kinds = {each.user.login: each.user.type for each in marked}
        login = _ACTIONS_BOT
        if kinds.keys() - {_ACTIONS_BOT}:
            bots = (name for name, kind in kinds.items() if kind == "Bot" and _ACTIONS_BOT not in kinds)
            login = self._api.login or next(bots, _ACTIONS_BOT)
        return [each for each in marked if each.user.login == login]
