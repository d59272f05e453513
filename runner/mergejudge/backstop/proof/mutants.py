"""Small bugs to plant in the statements that the tests run: another operator, another constant, a skipped statement."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import unified_diff
from typing import TYPE_CHECKING

from mergejudge.backstop.proof.languages import (
    FUNCTIONS,
    NUMBER,
    PYTHON,
    ancestors,
    function_around,
    is_comment,
    is_import,
    name_of,
    replaced,
)
from mergejudge.backstop.proof.probes import Probe, ProbedFile, Sees
from mergejudge.core.text import shorten
from mergejudge.repo.declared.syntax import line_of, source_of

if TYPE_CHECKING:
    from tree_sitter import Node


def _both_ways(pairs: list[tuple[str, str]]) -> dict[str, str]:
    return dict(pairs) | {second: first for first, second in pairs}


_OPPOSITES = [("<", "<="), (">", ">="), ("==", "!="), ("===", "!=="), ("+", "-"), ("*", "/"), ("+=", "-=")]
_OPPOSITES += [("and", "or"), ("&&", "||"), ("in", "not in"), ("is", "is not")]
_OPERATORS = {"//": "/", "%": "*", "**": "*", "??": "||"} | _both_ways(_OPPOSITES)
_WITH_AN_OPERATOR = re.compile(r"(binary|boolean|comparison)_\w+|augmented_assignment\w*|compound_assignment_expr")
_RELATED = [("min", "max"), ("any", "all"), ("some", "every"), ("floor", "ceil"), ("upper", "lower")]
_RELATED += [("toUpperCase", "toLowerCase"), ("startswith", "endswith"), ("startsWith", "endsWith")]
_FUNCTIONS = {"sorted": "list", "strip": "lstrip", "trim": "trimStart"} | _both_ways(_RELATED)
_BOOLEANS = {"True": "False", "False": "True", "true": "false", "false": "true"}
_TEXT = ("string_content", "string_fragment", "interpreted_string_literal_content")
_NOT_MUTATED = re.compile(
    r"\w*parameters|type|type_annotation|decorator|attribute_item|format_specifier|while_statement"
)
_SKIPPABLE = ("expression_statement", "assignment_statement", "inc_statement", "raise_statement", "throw_statement")
_LINE_CHARS = 300


@dataclass(frozen=True, eq=False)
class Mutant:
    probe: Probe  # it ran, so the tests can notice the mutant
    node: "Node"
    replacement: str
    about: frozenset[str]  # the words that a test of it would have
    kind: str  # mutants of one kind tend to be caught by the same assertions
    is_for_a_call: bool = False

    @property
    def path(self) -> str:
        return self.probe.file.path

    @property
    def text(self) -> str:
        file = self.probe.file
        return file.language.unchecked(self._code + file.tests)

    @property
    def diff(self) -> str:
        lines = unified_diff(self.probe.file.code.split("\n"), self._code.split("\n"), lineterm="", n=0)
        changed = [f"{line[0]} {shorten(line[1:].strip(), _LINE_CHARS)}" for line in list(lines)[2:] if line[0] != "@"]
        return "\n".join([f"@@ {self.path}:{line_of(self.node)} @@", *changed])

    @property
    def _code(self) -> str:
        return replaced(self.probe.file.code, [(self.node.start_byte, self.node.end_byte, self.replacement)])


def words_in(text: str) -> list[str]:
    return re.findall(r"\d+\.\d+|\w+", text)


def mutants_of(file: ProbedFile, ran: Collection[Probe]) -> Iterator[Mutant]:
    """A `while` loop's condition and counters are left alone, since it might never end.

    So are default values, which a test stops using whenever it is merged with others into a table.
    """
    probes = {probe.node.id: probe for probe in file.probes}
    entered = {each.id: probe for probe in file.probes if probe in ran and (each := function_around(probe.node))}
    waiting: list[tuple[Node, Probe | None, str]] = [(file.root, None, "")]
    while waiting:
        node, probe, function = waiting.pop()
        if node.type in FUNCTIONS:
            probe = entered.get(node.id)
            function = name_of(node) or function
        probe = probes.get(node.id, probe)
        if probe and probe in ran:
            for replacement in _replacements(node, probe):
                subject = node.parent if _is_stored(node) or not node.is_named else node  # with its key or operands
                about = frozenset([function, *words_in(source_of(subject))[:10]])
                yield Mutant(probe, node, replacement, about, node.type)
        children = node.children
        if _NOT_MUTATED.fullmatch(node.type) or is_comment(node) or is_import(node):
            children = [each for each in children if node.type == "while_statement" and each.type.endswith("block")]
        waiting += ((child, probe, function) for child in reversed(children))


def _replacements(node: "Node", probe: Probe) -> Iterator[str]:
    language = probe.file.language
    parent = node.parent or node
    if not node.is_named:
        if node.type in _OPERATORS and _WITH_AN_OPERATOR.fullmatch(parent.type) and not _steps_a_loop(parent):
            yield _OPERATORS[node.type]
        return
    if node.type in _SKIPPABLE and _has_only_an_effect(node) and not _steps_a_loop(node):
        yield language.skipped.format(source_of(node))
    elif NUMBER.fullmatch(node.type):
        text = source_of(node)
        if re.fullmatch(r"\d{1,15}(\.\d{1,15})?", text) and not _steps_a_loop(parent):
            yield str(int(text) + 1) if text.isdigit() else repr(round(float(text) * 1.05 or 0.5, 12))
            if text.isdigit() and int(text) > 1:
                yield str(int(text) - 1)
    elif node.type in ("true", "false", "boolean_literal"):
        yield _BOOLEANS[source_of(node)]
    elif node.type in _TEXT and line_of(node) == node.end_point[0] + 1:
        yield "mutant"
        if " " in source_of(node):  # a test may compare the whole of a message, or only look for a part
            yield f"{source_of(node)}!"
            yield source_of(node).replace(" ", "  ", 1)
    elif node.type == "format_specifier" and re.search(r"\d", source_of(node)):
        yield re.sub(r"\d{1,3}", lambda number: str(int(number[0]) + 1), source_of(node), count=1)
    elif node.type.endswith("identifier") and source_of(node) in _FUNCTIONS and _is_called(node):
        yield _FUNCTIONS[source_of(node)]
    elif parent.type in ("if_statement", "elif_clause", "if_expression") and _field_of(node) == "condition":
        yield "False" if language is PYTHON else "(false)"
    if language.values and node.type == "identifier" and _names_the_error(node, probe):
        yield "Exception" if language is PYTHON else "EvalError" if source_of(node) == "Error" else "Error"
    elif language.values and _is_stored(node):
        yield language.values.nothing


def _field_of(node: "Node") -> str | None:
    fields = ("condition", "value", "right", "function", "constructor")
    return next((field for field in fields if node.parent and node.parent.child_by_field_name(field) == node), None)


def _is_called(name: "Node") -> bool:
    return "function" in (_field_of(name), _field_of(name.parent or name)) and name.next_sibling in (
        None,
        name.next_named_sibling,
    )


def _has_only_an_effect(statement: "Node") -> bool:
    """Without a statement that defines a variable, the code would crash, and any test would notice."""
    defines_a_variable = re.match(r"[\w, ]+(:[^=]+)?=(?!=)", source_of(statement))
    return bool(function_around(statement)) and not defines_a_variable and not is_comment(statement)


def _steps_a_loop(node: "Node") -> bool:
    loops = (each for each in ancestors(node) if each.type in ("while_statement", "while_expression", "for_statement"))
    conditions = {word for each in loops for word in words_in(source_of(each.child_by_field_name("condition")))}
    return not conditions.isdisjoint(words_in(source_of(node))[:1])


def _names_the_error(node: "Node", probe: Probe) -> bool:
    return probe.sees is Sees.ERROR and node.parent == probe.node and _field_of(node) in ("function", "constructor")


def _is_stored(node: "Node") -> bool:
    """Whether it is the value of an object's field."""
    parent = node.parent or node
    if parent.type in ("pair", "keyword_argument"):
        return _field_of(node) == "value" and node.type not in FUNCTIONS
    is_assigned = parent.type in ("assignment", "assignment_expression") and _field_of(node) == "right"
    return is_assigned and source_of(parent).startswith(("self.", "this.")) and node.type == "identifier"
