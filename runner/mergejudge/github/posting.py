"""Posts a gate's check run, comment and commit status. An older run never overwrites those of a newer run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mergejudge.core.text import fingerprint, shorten
from mergejudge.core.values import Colour
from mergejudge.github.api import Api, ApiError
from mergejudge.github.record import Record, Stamp, from_marker, posted_for_gate, to_marker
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
    passes: bool
    accepted: bool
    link: str | None
    annotations: list[Annotation] | None = None  # None keeps those that were posted before
    suggestions: Sequence[Suggestion] = ()

    @property
    def title(self) -> str:
        record = self.record
        if self.passes and record.colour is not Colour.GREEN:
            return f"{record.colour}, {'accepted' if self.accepted else 'not blocking'}: {record.reason}"
        return f"{record.colour}: {record.reason}"


def post(api: Api, pull: int | None, result: Result) -> dict[str, ApiError]:
    """Returns what could not be posted, and why."""
    record = result.record
    comment = _Comment(api, pull, result) if pull else None
    if _is_outranked(api, record, comment):
        return {}
    parts: dict[str, Callable[[], None]] = {"check": lambda: _post_check(api, result)}
    if not record.stamp.only:
        parts["status"] = lambda: _post_status(api, result)
    if comment:
        parts["comment"] = comment.upsert
    if pull and result.suggestions:
        parts["review"] = lambda: suggest(api, pull, record, result.suggestions)
    errors = {}
    for what, send in parts.items():
        try:
            api.retrying(send)
        except ApiError as error:
            errors[what] = error
        except Exception as error:  # a garbled answer must not change the verdict
            errors[what] = ApiError(f"GitHub's answer was not understood ({type(error).__name__})")
    return errors


def posting_warnings(errors: dict[str, ApiError], *, is_outside: bool) -> list[str]:
    if is_outside and errors and all(error.status == 403 for error in errors.values()):
        return ["This job's token is read-only, so the job's summary is the only report."]
    warnings = []
    for what, error in errors.items():
        hint = f" The job needs '{_PERMISSIONS[what]}: write'." if error.status == 403 else ""
        warnings.append(f"The {what} was not posted: {error}.{hint}")
    return warnings


def _is_outranked(api: Api, record: Record, comment: "_Comment | None") -> bool:
    """Whether a better or newer result is already on this commit. If that cannot be read, ours is posted."""
    own = record.stamp
    with suppress(Exception):
        earlier = posted_for_gate(api, record, own.head)
        stamps = [earlier.record.stamp] if earlier else []
        if comment:
            stamps += comment.stamps()
        # A partial run has a check run of its own, so it competes only with other partial runs.
        return any(
            each.head == own.head and bool(each.only) == bool(own.only) and each.outranks(own) for each in stamps
        )
    return False


def _post_check(api: Api, result: Result) -> None:
    """The check run is created as completed, so that a crash cannot leave it pending."""
    record = result.record
    earlier = posted_for_gate(api, record, record.stamp.head)
    annotations = [_annotation(each) for each in (result.annotations or [])[:MAX_ANNOTATIONS]]
    if result.annotations is not None:
        record = record.model_copy(update={"annotations": fingerprint(annotations) if annotations else ""})
    output: dict[str, Any] = {"title": shorten(result.title, 200), "summary": result.report, "text": record.as_marker()}
    fields: dict[str, Any] = {"name": record.check_name, "status": "completed", "conclusion": _conclusion(result)}
    # Annotations cannot be removed, so a check run that has other annotations is replaced by a new one.
    if earlier and earlier.record.annotations in ("", record.annotations):
        added = {"annotations": annotations} if annotations and not earlier.record.annotations else {}
        try:
            api.send(lambda repo: repo.get_check_run(earlier.check_id).edit(**fields, output=output | added))
            return
        except ApiError as error:
            if error.status != 403:  # 403 means that another App created it, so we create our own
                raise
    api.send(
        lambda repo: repo.create_check_run(
            **fields, head_sha=record.stamp.head, output=output | {"annotations": annotations}
        )
    )


def _conclusion(result: Result) -> str:
    """GitHub counts a neutral check run as passed, so a gate that fails is never neutral."""
    if result.record.colour is Colour.GREEN:
        return "success"
    if result.passes:
        return "neutral"
    return "failure" if result.record.colour is Colour.RED else "action_required"


def _annotation(annotation: Annotation) -> dict[str, str | int]:
    return {
        "path": annotation.file,
        "start_line": annotation.line,
        "end_line": annotation.line,
        "annotation_level": "failure" if annotation.is_failure else "warning",
        "title": annotation.title,
        "message": annotation.message,
    }


def _post_status(api: Api, result: Result) -> None:
    failed_state = "error" if result.record.is_incomplete else "failure"
    state = "success" if result.passes else failed_state
    set_status(api, result.record, state, result.title, result.link)


def set_status(api: Api, record: Record, state: str, description: str, link: str | None) -> None:
    fields = {
        "context": record.status_name,
        # GitHub refuses a description with a four-byte character, such as an emoji.
        "description": shorten("".join(char for char in description if ord(char) < 0x10000), 140),
        **({"target_url": link} if link else {}),
    }
    api.send(lambda repo: repo.get_commit(record.stamp.head).create_status(state, **fields))


class _Comment:
    def __init__(self, api: Api, pull: int, result: Result) -> None:
        self._api = api
        self._pull = pull
        self._stamp = result.record.stamp
        self._marker = f"<!-- mergejudge:{result.record.name} -->\n"
        self._body = f"{self._marker}{to_marker('stamp', self._stamp)}\n{result.report}"
        self._creations = 0

    def upsert(self) -> None:
        ours = self._ours()
        if not ours:
            self._creations += 1
            self._api.send(lambda repo: repo.get_issue(self._pull).create_comment(self._body))
            if self._creations == 1:
                return
            self._api.forget()  # an earlier try that seemed to fail may have posted a comment too
            ours = self._ours()
        elif any(stamp.outranks(self._stamp) for stamp in self.stamps()):
            return
        else:
            self._api.send(lambda repo: repo.get_issue(self._pull).get_comment(ours[0].id).edit(self._body))
        for duplicate in ours[1:]:
            self._delete(duplicate.id)

    def _delete(self, id_: int) -> None:
        self._api.send(lambda repo: repo.get_issue(self._pull).get_comment(id_).delete())

    def stamps(self) -> Iterator[Stamp]:
        for comment in self._ours():
            with suppress(ValueError):
                yield Stamp.model_validate_json(from_marker("stamp", comment.body.removeprefix(self._marker)))

    def _ours(self) -> list["IssueComment"]:
        """Anyone can paste the marker, so the author must be ours too."""
        comments = self._api.comments(self._pull)
        marked = [each for each in comments if each.user and (each.body or "").startswith(self._marker)]
        user_types = {each.user.login: each.user.type for each in marked}
        login = _ACTIONS_BOT
        if user_types.keys() - {_ACTIONS_BOT}:
            bots = (name for name, kind in user_types.items() if kind == "Bot" and _ACTIONS_BOT not in user_types)
            login = self._api.login or next(bots, _ACTIONS_BOT)
        return [each for each in marked if each.user.login == login]
