"""Finds the tests in a Rust file."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mergejudge.repo.declared.base import Declared
from mergejudge.repo.declared.syntax import body_of, line_of, parse, source_of, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_TEST = re.compile(r"#\[(\w+ :: )?(rs)?test\b")
_MARK = re.compile(r"#( !)?\[(ignore|should_panic|cfg(?!\(test\)\]))")
_BEFORE_AN_ITEM = ("#", "pub", "async", "line_comment", "block_comment")


def read_rust(text: str) -> list[Declared]:
    found = []
    waiting = [(parse(text, "rust"), frozenset[str]())]
    while waiting:
        parent, inherited = waiting.pop()
        children = parent.children
        inherited |= _marks([text_of(each) for each in children if each.type == "inner_attribute_item"])
        for index, attributes in _attributed(children):
            node = children[index]
            marks = inherited | _marks(attributes)
            name, body = _name_and_body(children, index)
            is_module_elsewhere = node.type == "mod_item" and not body and "#[cfg(test)]" in attributes
            if name and (is_module_elsewhere or any(map(_TEST.match, attributes))):
                found.append(Declared(source_of(name), line_of(node), "", body_of(body) if body else (), marks))
            elif node.named_child_count:
                waiting.append((node, marks))
    return sorted(found, key=lambda test: test.line)


def _attributed(children: list["Node"]) -> Iterator[tuple[int, list[str]]]:
    """The index of each child, with the attributes before it. Inside a macro, an attribute is two children."""
    attributes: list[str] = []
    for index, child in enumerate(children):
        if child.type == "attribute_item":
            attributes.append(text_of(child))
        elif index and children[index - 1].type == "#":
            attributes.append(f"#{text_of(child)}")
        elif child.type not in _BEFORE_AN_ITEM:
            yield index, attributes
            attributes = []


def _name_and_body(children: list["Node"], index: int) -> tuple["Node | None", "Node | None"]:
    if children[index].type != "fn":
        return children[index].child_by_field_name("name"), children[index].child_by_field_name("body")
    # Inside a macro such as proptest!, a function is a row of tokens: fn, its name, its parameters and its body.
    following = children[index + 1 : index + 4]
    return (following[0], following[2]) if len(following) == 3 else (None, None)


def _marks(attributes: list[str]) -> set[str]:
    return set(filter(_MARK.match, attributes))
