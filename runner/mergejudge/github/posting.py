"""One check run and one comment per gate, each updated in place."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from github import Auth, Github, GithubException
from github.IssueComment import IssueComment

from mergejudge.domain import Colour
from mergejudge.evidence.verdict import Verdict
from mergejudge.github.target import Target
from mergejudge.text import shorten

_ACTIONS_BOT = "github-actions[bot]"


class Poster:
    def __init__(self, target: Target, token: str, name: str) -> None:
        # PyGithub's own retries would repeat a POST, and so double the comment.
        self._github = Github(
            auth=Auth.Token(token),
            base_url=target.api_url,
            retry=None,
            lazy=True,
            per_page=100,
            seconds_between_requests=0,
            seconds_between_writes=0,
        )
        self._repository = self._github.get_repo(target.repository)
        self._target = target
        self._marker = f"<!-- mergejudge:{name} -->"
        # Not plain "mergejudge", which is the likely name of the job itself.
        self._check_name = f"mergejudge verdict ({name})" if name else "mergejudge verdict"

    def post(self, verdict: Verdict, report: str, *, gate_open: bool) -> list[str]:
        """Returns what could not be posted, and why."""
        jobs: dict[str, Callable[[], None]] = {"check": lambda: self._check(verdict, report, gate_open)}
        if pull := self._target.pull:
            jobs["comment"] = lambda: self._comment(pull, report)
        faults = []
        for what, job in jobs.items():
            try:
                job()
            except GithubException as error:
                permission = "checks" if what == "check" else "pull-requests"
                hint = f" The job needs '{permission}: write', which a fork never has." if error.status == 403 else ""
                said = error.data.get("message", "") if isinstance(error.data, dict) else ""
                faults.append(f"The {what} was not posted: HTTP {error.status} {said}".rstrip(" .") + f".{hint}")
            except (OSError, ValueError, AssertionError, TypeError) as error:  # the network, or a garbled answer
                faults.append(f"The {what} was not posted: {type(error).__name__}.")
        return faults

    def _check(self, verdict: Verdict, report: str, gate_open: bool) -> None:
        # A neutral check passes, so a closed gate is never neutral.
        closed = "failure" if verdict.colour is Colour.RED else "action_required"
        fields: dict[str, Any] = {
            "status": "completed",
            "conclusion": "success" if verdict.colour is Colour.GREEN else "neutral" if gate_open else closed,
            "output": {"title": shorten(f"{verdict.colour}: {verdict.reason}", 200), "summary": report},
        }
        earlier = self._repository.get_commit(self._target.sha).get_check_runs(check_name=self._check_name)
        with suppress(GithubException):  # it may be another App's
            for check in earlier:
                check.edit(**fields)
                return
        self._repository.create_check_run(self._check_name, self._target.sha, **fields)

    def _comment(self, pull: int, report: str) -> None:
        issue, body = self._repository.get_issue(pull), f"{self._marker}\n{report}"
        if ours := self._ours([each for each in issue.get_comments() if (each.body or "").startswith(self._marker)]):
            ours.edit(body)
        else:
            issue.create_comment(body)

    def _ours(self, marked: list[IssueComment]) -> IssueComment | None:
        """Anyone can paste the marker, so the author must fit too."""
        authors = {comment.user.login: comment for comment in marked if comment.user}
        if authors.keys() <= {_ACTIONS_BOT}:
            return authors.get(_ACTIONS_BOT)
        try:
            return authors.get(self._github.get_user().login)
        except GithubException:  # an App's token cannot ask who it is
            bots = (comment for comment in authors.values() if comment.user.type == "Bot")
            return authors.get(_ACTIONS_BOT) or next(bots, None)
