"""A whole answer as the events that its API streams."""

import json


def of(answer):
    return sse(events(answer)) + b"data: [DONE]\n\n" * ("choices" in answer)


def events(answer):
    return list((_chunks if "choices" in answer else _response if "output" in answer else _message)(answer))


def sse(events):
    names = (f"event: {each['type']}\n" if "type" in each else "" for each in events)
    return "".join(f"{name}data: {json.dumps(each)}\n\n" for name, each in zip(names, events, strict=True)).encode()


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _message(message):
    opening = message | {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(message["content"]):
        empty, kind, field, whole = {
            "text": ({"text": ""}, "text_delta", "text", block.get("text")),
            "thinking": ({"signature": ""}, "signature_delta", "signature", block.get("signature")),
            "tool_use": ({"input": {}}, "input_json_delta", "partial_json", json.dumps(block.get("input"))),
        }[block["type"]]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for piece in [whole] if field == "signature" else _halves(whole):
            yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, field: piece}}
        yield {"type": "content_block_stop", "index": index}
    usage = {"output_tokens": message["usage"]["output_tokens"]}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": usage}
    yield {"type": "message_stop"}


def _response(response):
    yield {"type": "response.created", "response": {"id": response["id"], "status": "in_progress"}}
    for index, item in enumerate(response["output"]):
        for state in ("added", "done"):
            yield {"type": f"response.output_item.{state}", "output_index": index, "item": item}
    yield {"type": f"response.{response['status']}", "response": response}


def _chunks(completion):
    [choice], frame = completion["choices"], {**completion, "object": "chat.completion.chunk", "usage": None}
    message, deltas = choice["message"], [{"role": "assistant"}]
    deltas += [
        {field: piece} for field in ("content", "refusal") for piece in _halves(message.get(field) or "") if piece
    ]
    for index, call in enumerate(message.get("tool_calls", [])):
        first, rest = _halves(call["function"]["arguments"])
        deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": first}}]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": rest}}]})
    for delta in [*deltas, {}]:
        end = None if delta else choice["finish_reason"]
        yield frame | {"choices": [{"index": 0, "delta": delta, "finish_reason": end}]}
    yield frame | {"choices": [], "usage": completion["usage"]}
