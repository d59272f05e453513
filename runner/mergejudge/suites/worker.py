"""Runs inside a sandbox: calls a Python function for each line of JSON on stdin, and prints what it returns.

It needs only the standard library of Python 3.8.
"""

from __future__ import annotations

import asyncio
import importlib
import inspect
import json
import os
import sys
import traceback
from functools import reduce
from typing import Any


def _plain(value: Any) -> Any:
    """For what JSON cannot write, such as a pydantic model, a dataclass, an enum or a numpy number."""
    for method in ("model_dump", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    if hasattr(value, "_value_"):
        return value.value
    if hasattr(value, "__dataclass_fields__"):
        return vars(value)
    if " at 0x" in str(value):
        raise TypeError(f"The function returned a {type(value).__name__}, which is neither text nor data")
    return str(value)


async def _whole(result: Any) -> Any:
    """Waits for a result, and joins one that is streamed."""
    result = await result if inspect.isawaitable(result) else result
    return "".join([str(piece) async for piece in result]) if inspect.isasyncgen(result) else result


def main() -> None:
    # What the application prints or reads must not mix with our messages.
    requests, answers = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.path[0:1] = [os.path.abspath(folder) for folder in (".", "src")]  # noqa: PTH100
    loop = asyncio.new_event_loop()  # one for all rows, since an async client is bound to its loop
    asyncio.set_event_loop(loop)
    module, _, name = sys.argv[1].partition(":")
    function: Any = reduce(getattr, name.split("."), importlib.import_module(module))
    print(json.dumps({"result": "ready"}), file=answers, flush=True)
    for line in requests:
        try:
            result = function(*json.loads(line))
            result = loop.run_until_complete(_whole(result))
            result = "".join(map(str, result)) if inspect.isgenerator(result) else result
            answer = json.dumps({"result": result}, default=_plain)
        except Exception:
            answer = json.dumps({"error": traceback.format_exc(limit=-3)})
        print(answer, file=answers, flush=True)


if __name__ == "__main__":
    main()
