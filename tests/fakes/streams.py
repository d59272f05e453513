"""A whole answer as the events that its API streams."""

import json


def of(answer):
    if "choices" in answer:
        return b"".join(f"data: {each}\n\n".encode() for each in [*map(json.dumps, _chunks(answer)), "[DONE]"])
    events = _response(answer) if "output" in answer else _message(answer)
    return "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events).encode()


def _message(message):
    opening = message | {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(message["content"]):
        empty, delta = {
            "text": ({"text": ""}, {"type": "text_delta", "text": block.get("text")}),
            "thinking": ({"signature": ""}, {"type": "signature_delta", "signature": block.get("signature")}),
            "tool_use": ({"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block.get("input"))}),
        }[block["type"]]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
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
    yield frame | {"choices": [{"index": 0, "delta": choice["message"], "finish_reason": choice["finish_reason"]}]}
    yield frame | {"choices": [], "usage": completion["usage"]}
