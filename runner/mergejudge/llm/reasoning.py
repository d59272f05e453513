"""Some servers leave a model's reasoning in its reply, between tags. It is no part of the answer."""

import re
from dataclasses import replace

from mergejudge.llm.model import Reply, Request, ToolResults

# Models write these unasked.
_NATIVE = {"<think>": "</think>", "[THINK]": "[/THINK]", "◁think▷": "◁/think▷", "<seed:think>": "</seed:think>"}
# A prompt may ask for these as well. Then they belong to the answer.
_ORDINARY = {f"<{name}>": f"</{name}>" for name in ("thinking", "thought", "reasoning")}
_TAG = re.compile(r"[<\[◁][/?\\]{0,3}(seed:)?(think|thought|reasoning)", re.IGNORECASE)  # in a pattern too
# A tag in code or in quotes is talked about, not used.
_CODE = r"""```.*?(?:```|\Z)|`[^`\n]*+`|(?P<quote>["'])[^\s"']{1,30}(?P=quote)"""


def split_reasoning(text: str, asked: str) -> tuple[str, list[str]]:
    """The answer, and the blocks of reasoning with their tags. `asked` is all that the model was told."""
    blocks: list[str] = []
    for opening, closing in (_NATIVE | _ORDINARY).items():
        if opening not in text and closing not in text:
            continue
        is_mentioned = opening in asked or closing in asked
        if opening in _NATIVE or not is_mentioned:
            text = _without_first_blocks(text, opening, closing, blocks)
        if opening in _NATIVE and not is_mentioned:
            text = _without_later_blocks(text, opening, closing, blocks)
    return (text.lstrip("\n") if blocks else text), blocks


def names_a_tag(text: str) -> bool:
    return _TAG.search(text) is not None


def without_reasoning(reply: Reply, request: Request) -> Reply:
    if request.choices or request.relayed or not names_a_tag(reply.text):
        return reply
    told = [request.system, *(each for each in request.messages if isinstance(each, str))]
    told += [text for each in request.messages if isinstance(each, ToolResults) for _, text in each.by_call]
    answer, blocks = split_reasoning(reply.text, "\n".join(told))
    return replace(reply, text=answer, reasoning=[*reply.reasoning, *blocks])


def _block(opening: str, closing: str) -> str:
    return rf"{re.escape(opening)}.*?(?:{re.escape(closing)}|\Z)"


def _without_first_blocks(text: str, opening: str, closing: str, blocks: list[str]) -> str:
    found = re.match(rf"(?:\s*+{_block(opening, closing)})+", text, re.DOTALL)
    if found is None:
        return text
    blocks.append(found[0].strip())
    return text[found.end() :]


def _without_later_blocks(text: str, opening: str, closing: str, blocks: list[str]) -> str:
    start, end = re.escape(opening), re.escape(closing)
    kept, done = "", 0
    for found in re.finditer(rf"{_CODE}|(?P<block>{start}(?:(?!{start}).)*?{end})|(?P<end>{end})", text, re.DOTALL):
        if found["block"]:
            blocks.append(found[0])
            kept += text[done : found.start()]
            done = found.end()
        elif found["end"] and not blocks:  # the chat template opened the block, so the reply holds only its end
            blocks.append(text[: found.end()].strip())
            done = found.end()
    return kept + text[done:]
