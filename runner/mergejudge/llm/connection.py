"""Posts requests through Anthropic's or OpenAI's SDK, which have the same shape, and turns errors into CallFailed."""

import asyncio
import json
import re
from collections.abc import Iterator, Mapping
from importlib import import_module
from types import ModuleType
from typing import Any, Protocol

from mergejudge.llm.accounts import Account
from mergejudge.llm.failures import CallFailed, Cause
from mergejudge.llm.model import Reply

CONNECT_TIMEOUT = 5
PROBE_TIMEOUT = 12
SILENCE_TIMEOUT = 660  # a model may think for ten minutes before its first word
CALL_TIMEOUT = 1800

_CREDENTIAL_HEADERS = ("authorization", "api-key", "x-api-key", "x-amz-security-token")
_JWT = re.compile(r"\beyJ[\w-]++\.[\w-]++\.[\w-]*+")
_BAD_ANSWER = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


class Wire(Protocol):
    """Parses one API's answers as plain JSON. The SDKs' typed helpers fail on much that real servers send."""

    def add(self, answer: dict[str, Any], event: Any) -> None:
        """Builds the whole answer from a stream's events."""

    def reply(self, answer: Any) -> Reply: ...


class Connection:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._client: Any = None
        self._http: Any = None
        self._has_answered = False
        self._events_seen = 0
        self._tokens_sent: set[str] = set()

    async def post(self, path: str, body: Mapping[str, Any], wire: Wire, headers: Mapping[str, str] = {}) -> Reply:
        """Raises CallFailed."""
        sdk = import_module(self._account.sdk)  # imported late, because a fully cached run needs no SDK
        try:
            async with asyncio.timeout(CALL_TIMEOUT):
                stream = await self._start(sdk, path, _with_valid_unicode(body), headers)
                async with stream:
                    return await self._read(sdk, stream, wire)
        except TimeoutError:
            raise CallFailed(f"the answer took over {CALL_TIMEOUT} s", Cause.TIMEOUT, may_be_billed=True) from None

    async def is_alive(self) -> bool:
        """Any HTTP status counts. So does a running stream, because some servers take one request at a time."""
        import httpx2

        seen = self._events_seen
        try:
            await self._http.get(self._client.base_url, timeout=PROBE_TIMEOUT, follow_redirects=False)
        except httpx2.HTTPError:
            return self._events_seen > seen
        return True

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    async def _start(self, sdk: ModuleType, path: str, body: Any, headers: Mapping[str, str]) -> Any:
        async def post() -> Any:
            options = {"stream": True, "stream_cls": sdk.AsyncStream[object], "options": {"headers": headers}}
            return await self._open(sdk).post(path, body=body, cast_to=object, **options)

        try:
            try:
                return await post()
            except sdk.AuthenticationError:
                if not (self._account.renews_tokens and self._has_answered):
                    raise
                return await post()
        except sdk.APIStatusError as error:
            detail = self._without_tokens(error.response.text)
            raise CallFailed.from_status(error.status_code, detail, error.response.headers) from None
        except Exception as error:  # the libraries that find credentials share no base class
            raise _failure_before_an_answer(error, self._without_tokens(str(error)), sdk, self._has_answered) from None

    def _open(self, sdk: ModuleType) -> Any:
        if self._client is None:
            self._http = sdk.DefaultAsyncHttpxClient(event_hooks={"request": [self._remember_tokens]})
            timeout = sdk.Timeout(SILENCE_TIMEOUT, connect=CONNECT_TIMEOUT)
            self._client = self._account.client(sdk, http_client=self._http, timeout=timeout, max_retries=0)
        return self._client

    async def _read(self, sdk: ModuleType, stream: Any, wire: Wire) -> Reply:
        answer: Any = {}
        events = 0
        try:
            if "json" in stream.response.headers.get("content-type", "json"):  # some servers never stream
                answer = json.loads(await stream.response.aread())
                if answer.get("error"):
                    raise CallFailed.incomplete(self._without_tokens(str(answer["error"])))
            else:
                async for event in stream:
                    events += 1
                    self._events_seen += 1
                    wire.add(answer, event)
            reply = wire.reply(_with_valid_unicode(answer))
        except CallFailed:
            raise
        except _BAD_ANSWER as error:
            raise CallFailed.incomplete(f"it is not a model's reply: {error!r}") from None
        except Exception as error:  # the SDK's, its HTTP library's or its decoder's
            if _timed_out(error):
                raise _read_timeout() from None
            is_from_server = isinstance(error, sdk.APIError) and not isinstance(error, sdk.APIConnectionError)
            detail = self._without_tokens(str(getattr(error, "body", None) or error))
            raise CallFailed.incomplete(detail, may_be_billed=events > 1 or not is_from_server) from None
        self._has_answered = True
        return reply

    async def _remember_tokens(self, request: Any) -> None:
        values = (request.headers.get(name, "").rpartition(" ")[2] for name in _CREDENTIAL_HEADERS)
        self._tokens_sent |= {value for value in values if len(value) > 8 and not value.startswith("Signature=")}

    def _without_tokens(self, text: str) -> str:
        """Errors can quote a request's headers, and the mask does not know tokens that were fetched during the run."""
        for token in self._tokens_sent:
            text = text.replace(token, "***")
        return _JWT.sub("***", text)


def _failure_before_an_answer(error: Exception, detail: str, sdk: ModuleType, has_answered: bool) -> CallFailed:
    import httpx2

    causes = list(_causes(error))
    if ours := next((each for each in causes if isinstance(each, CallFailed)), None):
        return ours
    if isinstance(error, sdk.APIConnectionError):
        if _timed_out(error):
            return _read_timeout()
        lost = (httpx2.ReadError, httpx2.RemoteProtocolError, httpx2.DecodingError)
        return CallFailed(f"no answer ({detail})", Cause.ERROR, may_be_billed=any(isinstance(e, lost) for e in causes))
    status = getattr(error, "status_code", None)  # of a token exchange
    if isinstance(status, int) and (status == 429 or status >= 500):
        return CallFailed.from_status(status, detail, {})
    if isinstance(error, ImportError):
        detail = f"{detail}; it needs an extra: pip install 'mergejudge[clouds]'"
    return CallFailed(f"no request can be made ({detail})", Cause.ERROR if has_answered else Cause.ENDPOINT)


def _timed_out(error: BaseException) -> bool:
    import httpx2

    return any(isinstance(each, httpx2.ReadTimeout) for each in _causes(error))


def _read_timeout() -> CallFailed:
    return CallFailed(f"the model sent nothing for {SILENCE_TIMEOUT} s", Cause.TIMEOUT, may_be_billed=True)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _with_valid_unicode(value: Any) -> Any:
    """Joins surrogate pairs that a stream split between two events, and replaces lone halves."""
    text = json.dumps(value, ensure_ascii=False)
    return json.loads(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
