"""Chat completions: OpenAI's own, and the route that Gemini, OpenRouter, Ollama and vLLM share."""

import json
from collections.abc import Iterator
from typing import Any

import openai

from mergejudge.domain import Usage
from mergejudge.llm.endpoint import CALL_TIMEOUT, PROBE_TIMEOUT, CallFailed
from mergejudge.llm.model import Attachment, Reply, Request, ToolCall, ToolResults

_PROPER_ENDS = ("stop", "tool_calls", "function_call", "end_turn", "eos", "length", "content_filter")


class OpenAIProvider:
    small = False

    def __init__(self, model: str, key: str, base_url: str | None, token_field: str) -> None:
        self._model, self._token_field = model, token_field
        self._client = openai.AsyncOpenAI(
            api_key=key,
            base_url=base_url or "https://api.openai.com/v1",  # the SDK would take an empty variable as the URL
            max_retries=0,
            timeout=openai.Timeout(CALL_TIMEOUT, connect=5),
        )

    async def send(self, request: Request) -> Reply:
        options: dict[str, Any] = {self._token_field: request.max_tokens}
        if request.tools:
            functions = [
                {"name": tool.name, "description": tool.description, "parameters": tool.schema}
                for tool in request.tools
            ]
            options["tools"] = [{"type": "function", "function": function} for function in functions]
        if request.schema:
            schema = {"name": "reply", "schema": request.schema, "strict": True}
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
        messages = list(_turns(request))
        try:
            return _reply(await self._client.chat.completions.create(model=self._model, messages=messages, **options))
        except openai.APIStatusError as error:
            raise CallFailed.from_status(error.status_code, error.response.text, error.response.headers) from None
        except openai.APIError as error:
            raise CallFailed(f"{error} {error.__cause__ or ''}", "moment") from None
        except (AttributeError, TypeError, ValueError) as error:  # the SDK does not validate what comes back
            raise CallFailed(f"the answer is not a completion ({error})", "moment") from None

    async def reachable(self) -> bool:
        try:
            await self._client.get("/models", cast_to=str, options={"timeout": PROBE_TIMEOUT})
        except openai.APIError as error:
            return not isinstance(error, openai.APIConnectionError)
        return True

    async def close(self) -> None:
        await self._client.close()


def _turns(request: Request) -> Iterator[Any]:
    if request.system:
        yield {"role": "system", "content": request.system}
    for number, message in enumerate(request.messages):
        if isinstance(message, Reply):
            yield message.wire
        elif isinstance(message, ToolResults):
            yield from ({"role": "tool", "tool_call_id": id_, "content": text} for id_, text in message.by_call)
            if message.attachments:  # a tool's own turn takes only text
                yield {"role": "user", "content": [part for each in message.attachments for part in _attached(each)]}
        elif number == 0 and request.attachments:
            parts = [part for each in request.attachments for part in _attached(each)]
            yield {"role": "user", "content": [{"type": "text", "text": message}, *parts]}
        else:
            yield {"role": "user", "content": message}


def _attached(file: Attachment) -> list[Any]:
    url = f"data:{file.media_type};base64,{file.base64}"
    image = {"type": "image_url", "image_url": {"url": url}}
    document = {"type": "file", "file": {"filename": "document.pdf", "file_data": url}}
    return [{"type": "text", "text": file.name}, image if file.is_image else document]


def _reply(completion: Any) -> Reply:
    # Routers report a failure during generation with status 200.
    reason = completion.choices[0].finish_reason if completion.choices else None
    if str(reason).lower() not in _PROPER_ENDS:
        raise CallFailed(f"the answer broke off ({getattr(completion, 'error', reason)})", "moment")
    choice, usage = completion.choices[0], completion.usage
    refused = bool(choice.message.refusal) or choice.finish_reason == "content_filter"
    finished = not refused and choice.finish_reason != "length"
    details = usage and usage.prompt_tokens_details
    if not isinstance(text := choice.message.content or choice.message.refusal or "", str):
        raise TypeError("its content is not text")
    return Reply(
        text=text,
        stop="done" if finished else "refused" if refused else "cut off",
        tool_calls=[
            ToolCall(call.id, call.function.name, _arguments(call.function.arguments))
            for call in choice.message.tool_calls or []
            if finished
        ],
        usage=Usage(
            input_tokens=getattr(usage, "prompt_tokens", 0) or 0,
            output_tokens=getattr(usage, "completion_tokens", 0) or 0,
            cache_read_tokens=getattr(details, "cached_tokens", 0) or 0,
            cache_write_tokens=getattr(details, "cache_write_tokens", 0) or 0,
        ),
        wire=choice.message.to_dict(),
    )


def _arguments(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
