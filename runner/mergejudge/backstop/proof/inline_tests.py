"""Separates the tests inside a Rust source file from its code."""

import re
from typing import NamedTuple

from mergejudge.backstop.proof.languages import RUST, is_comment, language_of, replaced, syntax_of
from mergejudge.repo.declared.syntax import text_of

_FOR_TESTS = re.compile(r"#\[(cfg\((all\()?test\b|(\w+ :: )?(rs)?test\b)")


class Split(NamedTuple):
    code: str  # its lines keep their numbers
    tests: str


def split(path: str, text: str) -> Split:
    root = syntax_of(path, text) if language_of(path) is RUST else None
    spans = []
    attributes = []
    for node in root.named_children if root else ():
        if node.type == "attribute_item":
            attributes.append(node)
        elif not is_comment(node):
            if any(_FOR_TESTS.match(text_of(each)) for each in attributes):
                spans.append((attributes[0].start_byte, node.end_byte))
            attributes = []
    source = text.encode()
    code = replaced(text, [(start, end, "\n" * source.count(b"\n", start, end)) for start, end in spans])
    return Split(code, "".join(f"\n{source[start:end].decode()}\n" for start, end in spans))
