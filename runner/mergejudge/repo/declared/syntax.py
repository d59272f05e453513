"""Parses source code with tree-sitter, and turns it into words that ignore comments and formatting."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_CHARS = 2_000_000
MAX_PASSES = 20
_CHUNK_BYTES = 4_096
MAX_WORDS = 2_000  # of a test's body, or of a mark
STRINGS = frozenset({"string", "template_string", "string_literal", "raw_string_literal", "interpreted_string_literal"})
_ANY_MARK = re.compile(
    r"\.(?:skip|skipIf|runIf|todo|fixme|fail|fails|failing|only|Skip|Skipf|SkipNow)\b"
    r"|\b[xf](?:it|test|describe|context)\b|#\[ignore"
)


class TooComplex(Exception):
    """A file that would take too long to read."""


def parse(text: str, grammar: str) -> "Node":
    """Raises TooComplex."""
    from tree_sitter import Parser

    if len(text) > MAX_CHARS:
        raise TooComplex
    source = text.encode(errors="replace")
    parser = Parser(_language(grammar))
    reads_left = MAX_PASSES * (len(source) // _CHUNK_BYTES + 10)

    def read(offset: int, _: object) -> bytes:
        nonlocal reads_left
        reads_left -= 1
        return source[offset : offset + _CHUNK_BYTES] if reads_left > 0 else b""

    # Parse once with a limit on reads, because the parser rereads the file for each unclosed comment or string.
    parser.parse(read)
    if reads_left <= 0:
        raise TooComplex
    return parser.parse(source).root_node


def parse_script(path: str, text: str) -> "Node":
    """JavaScript that does not parse is tried as TSX, which accepts most type annotations, such as Flow's."""
    if re.search(r"\.[cm]?ts$", path):
        return parse(text, "typescript")
    if not path.endswith(".tsx"):
        root = parse(text, "javascript")
        if not root.has_error:
            return root
    return parse(text, "tsx")


def unplaced_marks(text: str) -> frozenset[str]:
    """For a file that does not fully parse: every word that may skip a test, numbered so that an added one shows."""
    marks = Counter(_ANY_MARK.findall(text))
    return frozenset(
        f"{mark} (number {n + 1} in the file)" for mark in marks for n in range(min(marks[mark], MAX_WORDS))
    )


def descendants(root: "Node") -> Iterator["Node"]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.named_children)


def source_of(node: "Node | None") -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def line_of(node: "Node") -> int:
    return node.start_point[0] + 1


def words(*nodes: "Node") -> Iterator[str]:
    """Yields the tokens without comments, semicolons and trailing commas. A string is one word, in double quotes."""
    has_comma = False
    for word in _leaves(nodes):
        if has_comma and word not in (")", "]", "}"):
            yield ","
        has_comma = word == ","
        if not has_comma:
            yield word


def text_of(*nodes: "Node") -> str:
    return re.sub(r" ?([.()\[\]#]) ?", r"\1", " ".join(islice(words(*nodes), MAX_WORDS)))


def body_of(*nodes: "Node") -> tuple[str, ...]:
    return tuple(word for word in islice(words(*nodes), MAX_WORDS) if re.search(r"\w", word))


def unquoted(string: "Node") -> str:
    return re.sub(r"\\(['\"])", r"\1", source_of(string)[1:-1])


def _leaves(nodes: Iterable["Node"]) -> Iterator[str]:
    waiting = list(nodes)[::-1]
    while waiting:
        node = waiting.pop()
        if node.type in STRINGS:
            yield f'"{unquoted(node)}"'
        elif node.type.endswith("comment") or node.type == ";":
            continue
        elif node.child_count:
            waiting += reversed(node.children)
        elif node.type == "jsx_text":
            yield from source_of(node).split()
        elif word := source_of(node).strip():
            yield word


@cache
def _language(grammar: str) -> "Language":
    from tree_sitter import Language

    if grammar in ("typescript", "tsx"):
        return Language(getattr(import_module("tree_sitter_typescript"), f"language_{grammar}")())
    return Language(import_module(f"tree_sitter_{grammar}").language())
