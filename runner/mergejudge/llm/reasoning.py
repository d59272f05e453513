"""Separates a model's reasoning from its answer. Some servers leave the reasoning in the reply, between tags."""

import json
import re
from dataclasses import replace

from mergejudge.llm.model import Reply, Request, ToolResults

# Models write these unasked.
_NATIVE = {
    "<think>": "</think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<seed:think>": "</seed:think>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
# A prompt may ask for these as well. Then they belong to the answer.
_ORDINARY = {f"<{name}>": f"</{name}>" for name in ("thinking", "thought", "reasoning")}
_TAG = re.compile(r"[<\[◁][/?\\|]{0,3}(seed:)?(think|thought|reasoning|channel)", re.IGNORECASE)  # also in a regex
_CODE = r"```.*?```|`[^`\n]*+`"


def split_reasoning(text: str, asked: str) -> tuple[str, list[str]]:
    """The answer, and the blocks of reasoning with their tags. `asked` is all that the model was told."""
    blocks: list[str] = []
    for opening, closing in (_NATIVE | _ORDINARY).items():
        is_mentioned = opening in asked or closing in asked
        if not (opening in text or closing in text) or (is_mentioned and opening in _ORDINARY):
            continue
        end = _end_of_first_blocks(text, opening, closing)
        if not end and opening in _NATIVE:
            end = _end_of_an_unopened_block(text, opening, closing)
        if end:
            blocks.append(text[:end].strip())
            text = text[end:]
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


def _end_of_first_blocks(text: str, opening: str, closing: str) -> int:
    found = re.match(rf"(?:\s*+{re.escape(opening)}.*?(?:{re.escape(closing)}|\Z))+", text, re.DOTALL)
    return found.end() if found else 0


def _end_of_an_unopened_block(text: str, opening: str, closing: str) -> int:
    """If the chat template opens the block, the reply has only the closing tag. One inside a sentence is ignored."""
    tag = re.escape(closing)
    found = re.search(rf"""(?<![ `"'*(]){tag}(?![`"'.,;:)])|{tag}(?=\n\n)""", text)
    return found.end() if found and opening not in text[: found.start()] and not _is_json(text) else 0


def _without_later_blocks(text: str, opening: str, closing: str, blocks: list[str]) -> str:
    def take_out(found: re.Match[str]) -> str:
        if not found["block"]:
            return found[0]
        blocks.append(found[0])
        return ""

    start = re.escape(opening)
    end = re.escape(closing)
    pattern = rf"""{_CODE}|(?P<block>(?<!["']){start}(?:(?!{start}).)*?{end})"""
    return text if _is_json(text) else re.sub(pattern, take_out, text, flags=re.DOTALL)


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False
