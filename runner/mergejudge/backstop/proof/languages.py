"""What the test proof needs to know about each language whose code it reads, traces and mutates."""

import ast
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from mergejudge.repo.declared.syntax import TooComplex, descendants, parse, parse_script, source_of
from mergejudge.repo.tree import Tree

if TYPE_CHECKING:
    from tree_sitter import Node

FUNCTIONS = frozenset(
    {
        *("function_definition", "function_item", "func_literal", "method_declaration", "method_definition"),
        *("function_declaration", "function_expression", "arrow_function", "generator_function_declaration"),
    }
)
NOT_DECODED = "\ufffd"  # what a byte that is not UTF-8 is read as
NUMBER = re.compile(r"(integer|float|int)(_literal)?|number")  # the types of its node
_IMPORT = re.compile(r"import_\w*(statement|declaration)|future_import_statement|use_declaration")
_REQUIRE = re.compile(r"(const|let|var)\b[^=]*=\s*require\([^()]*\)[\w.]*;?")
_OTHER_CODE = re.compile(
    r"\.(java|kt|scala|groovy|clj|cs|fs|vb|php|rb|pl|lua|R|jl|exs?|erl|hs|ml|dart|swift|zig|c|cc|cpp|cxx|h|hpp|m|pyx"
    r"|sh|bash|ps1|vue|svelte)$"
)


@dataclass(frozen=True)
class Values:
    """How a mutant changes the result of one call. `names` are the parameters, and `given` their values."""

    read: Callable[[str], Any]  # a value, from what the tracer wrote
    write: Callable[[Any], str]  # as source code
    write_given: Callable[[list[Any]], str]
    other_result: str
    no_error: str
    nothing: str


@dataclass(frozen=True, eq=False)
class Language:
    name: str
    suffix: str
    runners: frozenset[str]
    prelude: str  # `folder` is where the trace goes
    probe: str  # comes before a statement
    skipped: str  # a statement that never runs
    values: Values | None = None
    no_checks: str = ""  # comments that turn linters off, since a test command may start with one

    def unchecked(self, text: str) -> str:
        return re.sub(r"\A(#!.*\n)?", rf"\g<0>{self.no_checks}", text)


PYTHON = Language(
    "python",
    r"\.py$",
    frozenset({"pytest", "unittest"}),
    prelude='__import__("sys").path.append("{folder}"); import mergejudge_tracer as _mergejudge\n',
    probe="_mergejudge.ran({number}); ",
    skipped="if False: {}",
    no_checks=(
        "# ruff: noqa\n# flake8: noqa\n# pylint: skip-file\n# isort: skip_file\n# mypy: ignore-errors\n# fmt: off\n"
    ),
    values=Values(
        ast.literal_eval,
        repr,
        repr,
        other_result="{other} if [{names}(result := ({expression}))] == {given} else result",
        no_error="if [{names}] != {given}: ",
        nothing="None",
    ),
)
JAVASCRIPT = Language(
    "javascript",
    r"\.[cm]?[jt]sx?$",
    frozenset({"node", "bun"}),
    prelude='const _mergejudge = require("{folder}/mergejudge_tracer.cjs");\n',
    probe="_mergejudge.ran({number}); ",
    skipped="if (false) {}",
    no_checks="// @ts-nocheck\n/* eslint-disable */\n",
    values=Values(
        json.loads,
        json.dumps,
        lambda given: repr(json.dumps(given, separators=(",", ":"), ensure_ascii=False)),
        other_result="((result) => JSON.stringify([{names}result]) === {given} ? {other} : result)({expression})",
        no_error="if (JSON.stringify([{names}]) !== {given}) ",
        nothing="null",
    ),
)
GO = Language(
    "go",
    r"\.go$",
    frozenset({"go"}),
    prelude='import _mergejudge "os"\n',
    probe='_mergejudge.Mkdir("{folder}/{number}", 0777); ',
    skipped="if false {{ {} }}",
)
RUST = Language(
    "rust",
    r"\.rs$",
    frozenset({"cargo"}),
    prelude="",
    probe='let _ = ::std::fs::create_dir("{folder}/{number}"); ',
    skipped="if false {{ {} }}",
)
LANGUAGES = (PYTHON, JAVASCRIPT, GO, RUST)


def language_of(path: str) -> Language | None:
    return next((each for each in LANGUAGES if re.search(each.suffix, path)), None)


def is_code(path: str) -> bool:
    return bool(language_of(path) or _OTHER_CODE.search(path))


def is_a_program(path: str, tree: Tree) -> bool:
    """Code, or a script whose name has no extension."""
    return is_code(path) or ("." not in path.rpartition("/")[2] and tree.text(path).startswith("#!"))


@lru_cache(maxsize=500)
def syntax_of(path: str, text: str) -> "Node | None":
    """None for a file in another language, and for one that cannot be parsed."""
    language = language_of(path)
    if language is None:
        return None
    try:
        root = parse_script(path, text) if language is JAVASCRIPT else parse(text, language.name)
    except TooComplex:
        return None
    return None if root.has_error else root


def ancestors(node: "Node") -> Iterator["Node"]:
    while node.parent:
        node = node.parent
        yield node


def function_around(node: "Node") -> "Node | None":
    return next((each for each in ancestors(node) if each.type in FUNCTIONS), None)


def name_of(function: "Node") -> str:
    """A function without a name of its own has that of the variable or property that holds it."""
    holder = function.parent or function
    fields = (holder.child_by_field_name(field) for field in ("name", "key", "left", "property"))
    named = function.child_by_field_name("name") or next(filter(None, fields), None)
    return source_of(named).rpartition(".")[2]


def parameters_of(function: "Node") -> list[str]:
    listed = function.child_by_field_name("parameters")
    parameters = listed.named_children if listed else filter(None, [function.child_by_field_name("parameter")])
    kinds = ("identifier", "shorthand_property_identifier_pattern")
    names = (next((node for node in descendants(each) if node.type in kinds), None) for each in parameters)
    return [source_of(name) for name in names if name and source_of(name) not in ("self", "cls")]


def is_import(node: "Node") -> bool:
    is_a_declaration = node.type in ("lexical_declaration", "variable_declaration")
    return bool(_IMPORT.fullmatch(node.type) or (is_a_declaration and _REQUIRE.fullmatch(source_of(node))))


def is_comment(node: "Node") -> bool:
    """Python's docstrings are comments here, and so is "use strict"."""
    is_a_bare_string = node.type == "expression_statement" and [each.type for each in node.named_children] == ["string"]
    return node.type.endswith("comment") or is_a_bare_string


def replaced(text: str, replacements: list[tuple[int, int, str]]) -> str:
    """Each has the bytes where it starts and ends. Those that start at one place keep their order."""
    source = text.encode()
    pieces = []
    at = 0
    for start, end, new in sorted(replacements, key=lambda each: each[0]):
        pieces += [source[at:start], new.encode()]
        at = end
    return b"".join([*pieces, source[at:]]).decode()
