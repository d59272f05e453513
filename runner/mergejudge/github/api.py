"""A client for GitHub's REST API, with limited retries and limited waits for rate limits."""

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
# What PyGithub raises if the network fails or the answer is garbled.
_NO_ANSWER = (OSError, ValueError, AssertionError, RuntimeError, LookupError, TypeError, AttributeError)

T = TypeVar("T")
Item = TypeVar("Item", bound="GithubObject")


class ApiError(Exception):
    def __init__(self, message: str, status: int = 0, *, is_transient: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.is_transient = is_transient


class _RateLimited(ApiError):
    def __init__(self, wait: float) -> None:
        super().__init__(f"the rate limit lasts another {wait:.0f} s")
        self.wait = wait


class Api:
    """Sends requests, each of which is a function that takes PyGithub's repository.

    PyGithub's objects are lazy here: creating one sends nothing, and reading a field that it lacks sends a request.
    """

    def __init__(self, url: str, repository: str, token: str) -> None:
        from github import Auth, Github

        # PyGithub's own retries would repeat a POST, which could post the comment twice.
        self._github = Github(
            auth=Auth.Token(token) if token else None,
            base_url=url,
            retry=None,
            lazy=True,
            per_page=PAGE_SIZE,
            seconds_between_requests=0,
            seconds_between_writes=0,
        )
        self._repository = self._github.get_repo(repository)
        self._waited = 0.0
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
        """The items on all pages. They are read once, and cached under this name."""
        if name not in self._lists:
            items: list[Item] = []
            for number in range(MAX_PAGES):
                page = self._page(pages, number)
                items += page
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
        """A write that failed may still have taken effect, so the cached lists are cleared before each retry."""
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
                if not error.is_transient or failures == TRIES:
                    failure = ApiError(str(error), error.status)
                    self._given_up = failure if not error.status else None  # if GitHub is down, don't wait again
                    raise failure from None
                time.sleep(failures)
            self.forget()

    def send(self, request: Callable[[Repository], T]) -> T:
        """Tries the request once."""
        from github import BadAttributeException, GithubException

        if self._given_up:
            raise self._given_up
        try:
            return request(self._repository)
        except GithubException as error:
            explanation = error.data.get("message", "") if isinstance(error.data, dict) else ""
            message = f"HTTP {error.status} {one_line(str(explanation), 200)}".rstrip(" .")
            wait = _rate_limit_wait(error.status, message, error.headers or {})
            if wait is not None:
                raise _RateLimited(wait) from None
            raise ApiError(message, error.status, is_transient=error.status >= 500) from None
        except (*_NO_ANSWER, BadAttributeException) as error:
            raise ApiError(f"no answer from GitHub ({type(error).__name__})", is_transient=True) from None


def raw_request(method: str, path: str) -> Callable[[Repository], Any]:
    """For a request where PyGithub has no suitable method."""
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
