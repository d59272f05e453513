"""Classifies a failed call by the server's status, headers and message, so that we know whether to retry it."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import Enum, StrEnum, auto
from typing import Self

_SPENT_QUOTA = re.compile(
    r"insufficient_quota|credit balance|billing_error|usage limits|spend_limit_reached", re.IGNORECASE
)
_DAILY_LIMIT = re.compile(r"per ?day", re.IGNORECASE)
_BAD_KEY = re.compile(r"api key not valid|api_key_invalid|security token .{0,30}(expired|invalid)", re.IGNORECASE)
_BUSY = re.compile(r"overloaded|rate.?limit|throttl|resource.exhausted|service.?unavailable", re.IGNORECASE)
_WAIT = re.compile(r"(?:retrydelay\W{1,8}|(?:try again|retry) (?:in|after) )((?:[\d.]{1,15} ?[a-z]{1,12} ?){1,3})")
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|s|m|h)")
_UNIT_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}


class Cause(Enum):
    REQUEST = auto()  # the server refuses this request, but may accept others
    ENDPOINT = auto()  # no request will succeed: the key or the model's name is wrong, or the quota is used up
    BUSY = auto()  # a rate limit, or an overloaded server
    ERROR = auto()  # the server or the network failed this time
    TIMEOUT = auto()


class ModelError(StrEnum):
    """Why calls to a model were given up. The run folder stores it, and the reports choose their advice by it."""

    ACCESS = "access"  # the key, the quota, the model's name or the endpoint's address is wrong
    OUTAGE = "outage"
    BUDGET = "budget"


class CallFailed(Exception):
    """`may_be_billed`: the model may have worked on it. `wait`: the seconds that the server asked for."""

    def __init__(
        self, message: str, cause: Cause, *, status: int = 0, wait: float = 0, may_be_billed: bool = False
    ) -> None:
        super().__init__(message)
        self.cause = cause
        self.status = status
        self.wait = wait
        self.may_be_billed = may_be_billed

    @classmethod
    def from_status(cls, status: int, body: str, headers: Mapping[str, str]) -> Self:
        message = f"HTTP {status}: {body}"
        if status == 401 or _BAD_KEY.search(body):
            return cls(f"the key was refused ({message})", Cause.ENDPOINT, status=401)
        if status == 403:
            return cls(f"access was refused ({message})", Cause.ENDPOINT, status=status)
        if status in (402, 404, 410) or _SPENT_QUOTA.search(body) or (status == 429 and _DAILY_LIMIT.search(body)):
            return cls(message, Cause.ENDPOINT, status=status)
        wait = _wait_in_headers(headers) or _wait_in_body(body)
        if status in (429, 503, 529) and "request too large" not in body.lower():  # no wait would make that fit
            return cls(message, Cause.BUSY, status=status, wait=wait)
        if status in (408, 409) or status >= 500:
            return cls(message, Cause.ERROR, status=status, wait=wait)
        return cls(message, Cause.REQUEST, status=status)

    @classmethod
    def incomplete(cls, error: object, *, may_be_billed: bool = True) -> Self:
        """For an error that came after the status 200."""
        detail = str(error)
        cause = Cause.ERROR
        if _SPENT_QUOTA.search(detail):
            cause = Cause.ENDPOINT
        elif _BUSY.search(detail):
            cause = Cause.BUSY
        may_be_billed &= cause is Cause.ERROR  # no provider bills a call that it turns away
        return cls(
            f"the answer was incomplete ({detail})", cause, wait=_wait_in_body(detail), may_be_billed=may_be_billed
        )


def _wait_in_headers(headers: Mapping[str, str]) -> float:
    written = headers.get("retry-after", "0")
    try:
        return max(0.0, float(headers.get("retry-after-ms", 0)) / 1000 or float(written))
    except ValueError:
        try:
            return (parsedate_to_datetime(written) - datetime.now(UTC)).total_seconds()
        except (ValueError, TypeError):
            return 0


def _wait_in_body(body: str) -> float:
    """As in `"retryDelay": "20s"`, "try again in 1m20.5s" and "retry after 20 seconds"."""
    found = _WAIT.search(body.lower())
    amounts = _AMOUNT.findall(found[1]) if found else []
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in amounts)
