"""GitHub's REST API, with bounded patience."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from mergejudge.core.text import one_line

if TYPE_CHECKING:
    from github.GithubObject import GithubObject
    from github.IssueComment import IssueComment
    from github.PaginatedList import PaginatedList
    from github.Repository import Repository

MAX_WAIT = 120  # seconds, for all rate limits together
TRIES = 3
PAGE_SIZE = 100
MAX_PAGES = 100
# The network, or a garbled answer.
_NO_ANSWER = (OSError, ValueError, AssertionError, RuntimeError, LookupError, TypeError, AttributeError)

T = TypeVar("T")
Item = TypeVar("Item", bound="GithubObject")


class ApiError(Exception):
    def __init__(self, message: str, status: int = 0, *, passing: bool = False) -> None:
        super().__init__(message)
        self.status, self.passing = status, passing


class _RateLimited(ApiError):
    def __init__(self, wait: float) -> None:
        super().__init__(f"the rate limit lasts another {wait:.0f} s")
        self.wait = wait


class Api:
    """Makes the requests that it is handed, as functions of the repository.

    PyGithub's objects are lazy here: to name one costs nothing, and to read a field that it lacks costs a request.
    """

    def __init__(self, url: str, repository: str, token: str) -> None:
        from github import Auth, Github

        # PyGithub's own retries would repeat a POST, and so double the comment.
        self._github = Github(
            auth=Auth.Token(token) if token else None,
            base_url=url,
            retry=None,
            lazy=True,
            per_page=PAGE_SIZE,
            seconds_between_requests=0,
            seconds_between_writes=0,
        )
        self._repository, self._waited = self._github.get_repo(repository), 0.0
        self._lists: dict[str, list[Any]] = {}
        self._given_up: ApiError | None = None

    def get(self, request: Callable[[Repository], T]) -> T:
        return self.retrying(lambda: self.send(request))

    @cached_property
    def login(self) -> str | None:
        """None for an App's token, which cannot ask who it is."""
        try:
            return self.get(lambda _: self._github.get_user().login)
        except ApiError as error:
            if error.status == 403:
                return None
            raise

    def comments(self, pull: int) -> list[IssueComment]:
        return self.listed(f"comments of {pull}", lambda repo: repo.get_issue(pull).get_comments())

    def listed(self, name: str, pages: Callable[[Repository], PaginatedList[Item]]) -> list[Item]:
        """All pages, read once under this name."""
        if name not in self._lists:
            items: list[Item] = []
            for number in range(MAX_PAGES):
                items += (page := self._page(pages, number))
                if len(page) < PAGE_SIZE:
                    break
            else:
                raise ApiError(f"more than {PAGE_SIZE * MAX_PAGES:,} entries")
            self._lists[name] = items
        return self._lists[name]

    def _page(self, pages: Callable[[Repository], PaginatedList[Item]], number: int) -> list[Item]:
        return self.get(lambda repo: list(pages(repo).get_page(number)))

    def forget(self) -> None:
        self._lists.clear()

    def retrying(self, work: Callable[[], T]) -> T:
        """A write that failed may have been made all the same, so `work` meets fresh lists on each try."""
        failures = 0
        while True:
            try:
                return work()
            except _RateLimited as limit:
                if self._waited + limit.wait > MAX_WAIT:
                    self._given_up = ApiError(str(limit))
                    raise self._given_up from None
                self._waited += limit.wait
                time.sleep(limit.wait)
            except ApiError as error:
                failures += 1
                if not error.passing or failures == TRIES:
                    failure = ApiError(str(error), error.status)
                    self._given_up = failure if not error.status else None  # silence is waited for once
                    raise failure from None
                time.sleep(failures)
            self.forget()

    def send(self, request: Callable[[Repository], T]) -> T:
        """One try."""
        from github import BadAttributeException, GithubException

        if self._given_up:
            raise self._given_up
        try:
            return request(self._repository)
        except GithubException as error:
            said = error.data.get("message", "") if isinstance(error.data, dict) else ""
            message = f"HTTP {error.status} {one_line(str(said), 200)}".rstrip(" .")
            if (wait := _rate_limit_wait(error.status, message, error.headers or {})) is not None:
                raise _RateLimited(wait) from None
            raise ApiError(message, error.status, passing=error.status >= 500) from None
        except (*_NO_ANSWER, BadAttributeException) as error:
            raise ApiError(f"no answer from GitHub ({type(error).__name__})", passing=True) from None


def raw(method: str, path: str) -> Callable[[Repository], Any]:
    """A request for which PyGithub's own method will not do."""
    return lambda repo: repo.requester.requestJsonAndCheck(method, f"{repo.url}/{path}")[1]


def _rate_limit_wait(status: int, message: str, headers: Mapping[str, str]) -> float | None:
    if status not in (403, 429):
        return None
    with suppress(KeyError, ValueError):
        return max(1, float(headers["retry-after"]))
    if headers.get("x-ratelimit-remaining") == "0":
        with suppress(KeyError, ValueError):
            return max(1, float(headers["x-ratelimit-reset"]) - time.time())
    return 60 if status == 429 or "rate limit" in message.lower() else None
