"""The Messages API. No sampling, thinking, prefill or forced tool: current models refuse those."""

from typing import Any

import anthropic

from mergejudge.domain import Usage
from mergejudge.llm.endpoint import CALL_TIMEOUT, PROBE_TIMEOUT, CallFailed
from mergejudge.llm.model import Attachment, Message, Reply, Request, ToolCall, ToolResults


class AnthropicProvider:
    small = False

    def __init__(self, model: str, key: str, base_url: str | None) -> None:
        self._model = model
        self._client = anthropic.AsyncAnthropic(
            api_key=key,
            base_url=base_url or "https://api.anthropic.com",  # the SDK would take an empty variable as the URL
            max_retries=0,
            timeout=anthropic.Timeout(CALL_TIMEOUT, connect=5),
        )

    async def send(self, request: Request) -> Reply:
        options: dict[str, Any] = {}
        if request.system:
            options["system"] = request.system
        if request.tools:
            options["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
                for tool in request.tools
            ]
        if request.schema:
            options["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
        messages = [_turn(message) for message in request.messages]
        if request.attachments:
            blocks = [block for each in request.attachments for block in _attached(each)]
            messages[0]["content"] = [{"type": "text", "text": messages[0]["content"]}, *blocks]
        try:
            return _reply(
                await self._client.messages.create(
                    model=self._model, max_tokens=request.max_tokens, messages=messages, **options
                )
            )
        except anthropic.APIStatusError as error:
            raise CallFailed.from_status(error.status_code, error.response.text, error.response.headers) from None
        except anthropic.APIError as error:
            raise CallFailed(f"{error} {error.__cause__ or ''}", "moment") from None
        except (AttributeError, TypeError, ValueError) as error:  # the SDK does not validate what comes back
            raise CallFailed(f"the answer is not a message ({error})", "moment") from None

    async def reachable(self) -> bool:
        try:
            await self._client.get("/v1/models", cast_to=str, options={"timeout": PROBE_TIMEOUT})
        except anthropic.APIError as error:
            return not isinstance(error, anthropic.APIConnectionError)
        return True

    async def close(self) -> None:
        await self._client.close()


def _attached(file: Attachment) -> list[Any]:
    source = {"type": "base64", "media_type": file.media_type, "data": file.base64}
    return [{"type": "text", "text": file.name}, {"type": "image" if file.is_image else "document", "source": source}]


def _turn(message: Message) -> Any:
    if isinstance(message, Reply):
        return {"role": "assistant", "content": message.wire}
    if isinstance(message, ToolResults):
        results = [{"type": "tool_result", "tool_use_id": id_, "content": text} for id_, text in message.by_call]
        return {
            "role": "user",
            "content": [*results, *(part for each in message.attachments for part in _attached(each))],
        }
    return {"role": "user", "content": message}


def _reply(message: Any) -> Reply:
    read, written = message.usage.cache_read_input_tokens or 0, message.usage.cache_creation_input_tokens or 0
    finished = message.stop_reason in ("end_turn", "stop_sequence", "tool_use")
    return Reply(
        text="".join(block.text for block in message.content if block.type == "text"),
        stop="done" if finished else "refused" if message.stop_reason == "refusal" else "cut off",
        tool_calls=[
            ToolCall(block.id, block.name, block.input)
            for block in message.content
            if block.type == "tool_use" and finished
        ],
        usage=Usage(
            input_tokens=message.usage.input_tokens + read + written,
            output_tokens=message.usage.output_tokens,
            cache_read_tokens=read,
            cache_write_tokens=written,
        ),
        wire=[block.to_dict() for block in message.content],
    )
