"""Finds the tests in a Go file."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mergejudge.repo.declared.base import Declared
from mergejudge.repo.declared.syntax import body_of, descendants, line_of, parse, source_of, text_of

if TYPE_CHECKING:
    from tree_sitter import Node


def read_go(text: str) -> list[Declared]:
    constraints = frozenset(re.findall(r"^//go:build .*", text, re.MULTILINE))
    found = []
    for node in descendants(parse(text, "go")):
        if node.type in ("function_declaration", "method_declaration"):
            name = source_of(node.child_by_field_name("name"))
            body = node.child_by_field_name("body")
            if body and re.match(r"Test(?!Main$)|Fuzz|Example", name):
                found.append(Declared(name, line_of(node), "", body_of(body), constraints.union(_skip_calls(body))))
    return found


def _skip_calls(body: "Node") -> Iterator[str]:
    """Yields each call that skips the test, with the condition of the `if` around it."""
    waiting = [(body, "")]
    while waiting:
        node, guard = waiting.pop()
        if node.type == "if_statement" and (condition := node.child_by_field_name("condition")):
            guard = f"if {text_of(condition)} "
        elif node.type == "call_expression" and (callee := node.child_by_field_name("function")):
            word = source_of(callee.child_by_field_name("field"))
            if word in ("Skip", "Skipf", "SkipNow"):
                yield f"{guard}{word}()"
        waiting += ((child, guard) for child in node.named_children)
