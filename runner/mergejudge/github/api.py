"""GitHub's REST API, with bounded patience."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import Any, TypeVar

from mergejudge.text import one_line

MAX_WAIT = 120  # seconds, for all rate limits together
TRIES = 3
MAX_PAGES = 100

T = TypeVar("T")


class ApiError(Exception):
    def __init__(self, message: str, status: int = 0, *, passing: bool = False) -> None:
        super().__init__(message)
        self.status, self.passing = status, passing


class _RateLimited(Exception):
    def __init__(self, wait: float) -> None:
        self.wait = wait


class Api:
    def __init__(self, url: str, repository: str, token: str) -> None:
        from github import Auth, Github

        # PyGithub's own retries would repeat a POST, and so double the comment.
        pace = {"seconds_between_requests": 0, "seconds_between_writes": 0}
        self._requester = Github(auth=Auth.Token(token), base_url=url, retry=None, **pace).requester  # type: ignore[arg-type]
        self._repository, self._waited = repository, 0.0
        self._lists: dict[str, list[Any]] = {}
        self._given_up: ApiError | None = None

    def get(self, path: str, **query: object) -> Any:
        return self.retrying(lambda: self.send("GET", path, query=query))

    @cached_property
    def login(self) -> str | None:
        """None for an App's token, which cannot ask who it is."""
        try:
            return str(self.get("/user")["login"])
        except ApiError as error:
            if error.status == 403:
                return None
            raise

    def listed(self, path: str, key: str = "", **query: object) -> list[Any]:
        """All pages, read once. `key` names the list where it is wrapped in an object."""
        if path not in self._lists:
            items: list[Any] = []
            for page in count(1):
                found = self.get(path, **query, per_page=100, page=page)
                items += (batch := found[key] if key else found)
                if len(batch) < 100:
                    break
                if page == MAX_PAGES:
                    raise ApiError(f"more than {100 * MAX_PAGES:,} entries")
            self._lists[path] = items
        return self._lists[path]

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
                    self._given_up = ApiError(f"the rate limit lasts another {limit.wait:.0f} s")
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

    def send(self, method: str, path: str, body: object = None, query: Mapping[str, object] | None = None) -> Any:
        """One request, for `retrying`. It goes below the repository unless the path starts with a slash."""
        from github import GithubException

        if self._given_up:
            raise self._given_up
        url = path if path.startswith("/") else f"/repos/{self._repository}/{path}"
        try:
            return self._requester.requestJsonAndCheck(method, url, dict(query or {}), input=body)[1]
        except GithubException as error:
            said = error.data.get("message", "") if isinstance(error.data, dict) else ""
            message = f"HTTP {error.status} {one_line(str(said), 200)}".rstrip(" .")
            if (wait := _rate_limit_wait(error.status, message, error.headers or {})) is not None:
                raise _RateLimited(wait) from None
            raise ApiError(message, error.status, passing=error.status >= 500) from None
        except (OSError, ValueError, AssertionError, RuntimeError) as error:  # the network, or a garbled answer
            raise ApiError(f"no answer from GitHub ({type(error).__name__})", passing=True) from None


def _rate_limit_wait(status: int, message: str, headers: Mapping[str, str]) -> float | None:
    if status not in (403, 429):
        return None
    with suppress(KeyError, ValueError):
        return max(1, float(headers["retry-after"]))
    if headers.get("x-ratelimit-remaining") == "0":
        with suppress(KeyError, ValueError):
            return max(1, float(headers["x-ratelimit-reset"]) - time.time())
    return 60 if status == 429 or "rate limit" in message.lower() else None
