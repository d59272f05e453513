"""Finds the tests in a JavaScript or TypeScript file, and reads the settings of their runners."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from mergejudge.repo.declared.base import FOCUS, Declared
from mergejudge.repo.declared.syntax import (
    STRINGS,
    TooComplex,
    body_of,
    descendants,
    line_of,
    parse_script,
    source_of,
    text_of,
    unplaced_marks,
    unquoted,
    words,
)

if TYPE_CHECKING:
    from tree_sitter import Node

_OPENS = re.compile(r"([xf]?)(it|test|specify|describe|context|suite)")
_GROUPS = ("describe", "context", "suite")
_SKIPS = frozenset({"skip", "skipIf", "runIf", "todo", "fixme", "fail", "fails", "failing", "only"})
_DECLARES_NOTHING = re.compile(r"step|use|configure|extend|(before|after)\w*")
_RUNNERS = ("this", "t", "ctx", "context", "test")
_FUNCTIONS = ("arrow_function", "function_expression")
_HELPERS = ("function_declaration", "class_declaration", "variable_declarator")
MAX_LINKS = 10  # in a chain such as test.describe.serial.skip
MAX_NESTING = 30  # of suites and tests


@dataclass(frozen=True)
class _Opener:
    """What `it`, `describe.skip` or `test.each(rows)` declares when it is called."""

    is_group: bool
    marks: frozenset[str] = frozenset()


@dataclass(frozen=True)
class _Scope:
    group: str = ""
    marks: frozenset[str] = frozenset()
    is_test: bool = False
    condition: str = ""
    # Calls such as this.skip(): one set for each scope around this one, then its own. Each applies to its whole scope.
    skip_calls: tuple[set[str], ...] = field(default_factory=lambda: (set(),))


def read_javascript(path: str, text: str) -> list[Declared]:
    root = parse_script(path, text)
    unplaced = unplaced_marks(text) if root.has_error else frozenset()
    tests = list(_tests(root))
    return [replace(test, marks=scope.marks.union(unplaced, *scope.skip_calls)) for test, scope in tests]


def script_words(path: str, text: str) -> str:
    """Returns the script's words, which are the same for two files that differ only in formatting."""
    try:
        return " ".join(word.strip('"') for word in words(parse_script(path, text)))
    except TooComplex:
        return text


def values_of(key: str, path: str, text: str) -> list[str]:
    """Returns each `key: value` in the script's objects, or the whole script if it cannot be parsed."""
    try:
        root = parse_script(path, text)
    except TooComplex:
        return [text]
    pairs = (node for node in descendants(root) if node.type == "pair")
    values = (pair.child_by_field_name("value") for pair in pairs if _name(pair.child_by_field_name("key")) == key)
    return [f"{key}: {' '.join(words(value))}" for value in values if value]


def _tests(root: "Node") -> Iterator[tuple[Declared, _Scope]]:
    aliases: dict[str, _Opener] = {}
    waiting = [(root, _Scope())]
    while waiting:
        node, scope = waiting.pop()
        if node.type == "if_statement" and (condition := node.child_by_field_name("condition")):
            scope = replace(scope, condition=f"if {text_of(condition)} ")
        elif node.type in _HELPERS:
            alias = _opener(node.child_by_field_name("value"), aliases)
            if alias and alias.marks:
                aliases[source_of(node.child_by_field_name("name"))] = alias
            if not scope.is_test:  # a skip inside a helper affects only the tests that call it
                scope = replace(scope, skip_calls=(*scope.skip_calls[:-1], set(scope.skip_calls[-1])))
        elif node.type == "call_expression":
            callee = node.child_by_field_name("function")
            arguments = _arguments(node)
            skip = _skip_call(callee, arguments)
            is_a_reason = skip and scope.is_test and len(arguments) == 1  # as in test.skip("why") inside a test
            opener = _opener(callee, aliases) if _has_a_title(arguments) and not is_a_reason else None
            if opener:
                name = _name(arguments[0])
                marks = opener.marks | _options(arguments)
                if any(re.search(r"^(only|f(it|test|describe|context))$|\bonly : true", mark) for mark in marks):
                    yield Declared(FOCUS, line_of(node), name), _Scope()
                scope = _inside(scope, name, replace(opener, marks=marks))
                if scope.is_test:
                    yield Declared(name, line_of(node), scope.group, body_of(*arguments[1:])), scope
            elif skip:
                scope.skip_calls[-1].add(f"{scope.condition}{skip}")
        waiting += ((child, scope) for child in reversed(node.named_children))


def _inside(outer: _Scope, name: str, opener: _Opener) -> _Scope:
    if len(outer.skip_calls) > MAX_NESTING:
        raise TooComplex
    group = f"{outer.group} {name}".strip() if opener.is_group else outer.group
    return _Scope(group, outer.marks | opener.marks, not opener.is_group, "", (*outer.skip_calls, set()))


def _opener(node: "Node | None", aliases: dict[str, _Opener], links: int = MAX_LINKS) -> _Opener | None:
    def inner(part: "Node | None") -> _Opener | None:
        return _opener(part, aliases, links - 1)

    if node is None or not links:
        return None
    part = node.child_by_field_name
    match node.type:
        case "identifier" if source_of(node) in aliases:
            return aliases[source_of(node)]
        case "identifier" if opens := _OPENS.fullmatch(source_of(node)):
            return _Opener(opens[2] in _GROUPS, frozenset([opens[0]] if opens[1] else []))
        case "member_expression" | "subscript_expression" if owner := inner(part("object")):
            word = _name(part("property") or part("index"))
            if not _DECLARES_NOTHING.fullmatch(word):
                return _Opener(owner.is_group or word == "describe", owner.marks | (_SKIPS & {word}))
        case "call_expression":
            callee = part("function")
            called = inner(callee)
            if not (callee and called):
                return None
            word = source_of(callee.child_by_field_name("property"))
            if word in ("skipIf", "runIf"):
                return replace(called, marks=called.marks - {word} | {f"{word}({text_of(*_arguments(node))})"})
            return called if word in ("each", "for") else None
        case "parenthesized_expression" if node.named_children:
            return inner(node.named_children[-1])
        case "ternary_expression":
            either = (inner(part("consequence")), inner(part("alternative")))
            if marked := next((each for each in either if each and each.marks), None):
                return replace(marked, marks=frozenset([text_of(node)]))
            return either[0]
    return None


def _skip_call(callee: "Node | None", arguments: list["Node"]) -> str | None:
    """Describes a call that skips a test, with its condition but not its reason. None for any other call."""
    word = source_of(callee and callee.child_by_field_name("property"))
    if callee and word in ("skip", "todo", "fixme") and source_of(callee.child_by_field_name("object")) in _RUNNERS:
        return f"{word}({text_of(*(each for each in arguments[:1] if each.type not in STRINGS))})"
    return None


def _arguments(call: "Node") -> list["Node"]:
    listed = call.child_by_field_name("arguments")
    children = listed.named_children if listed and listed.type == "arguments" else []
    return [child for child in children if child.type != "comment"]


def _has_a_title(arguments: list["Node"]) -> bool:
    """A title is a string, or any expression that is followed by a function."""
    return bool(arguments) and (arguments[0].type in STRINGS or any(each.type in _FUNCTIONS for each in arguments[1:]))


def _options(arguments: list["Node"]) -> set[str]:
    """Returns the options that skip or focus a test, such as { skip: true }."""
    objects = (each for each in arguments[1:] if each.type == "object")
    members = (member for each in objects for member in each.named_children)
    return {text_of(each) for each in members if _name(each.child_by_field_name("key") or each) in _SKIPS}


def _name(node: "Node | None") -> str:
    if node is None:
        return ""
    return unquoted(node) if node.type in STRINGS else text_of(node)
