"""Adds probes to source files, to see which statements the tests run and which values pass through.

coverage.py and V8's coverage do not fit: they give no values, clash with a suite's own coverage, and would have to
follow each compiler's source maps.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

from mergejudge.backstop.proof.inline_tests import split
from mergejudge.backstop.proof.languages import (
    FUNCTIONS,
    GO,
    JAVASCRIPT,
    NOT_DECODED,
    PYTHON,
    RUST,
    Language,
    ancestors,
    function_around,
    is_comment,
    is_import,
    language_of,
    parameters_of,
    replaced,
    syntax_of,
)
from mergejudge.repo.declared.syntax import descendants, line_of, source_of
from mergejudge.repo.tree import Tree

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_FILE_CHARS = 300_000
_BLOCKS = ("module", "program", "block", "statement_block", "statement_list")
_CASES = ("switch_case", "switch_default", "expression_case", "default_case", "type_case")
_STATEMENTS = {
    PYTHON: re.compile(r"(expression|return|raise|assert|delete|break|continue)_statement"),
    JAVASCRIPT: re.compile(r"(?!empty|import|export)\w+_statement|(lexical|variable)_declaration"),
    GO: re.compile(r"(?!empty|labeled)\w+_statement|short_var_declaration"),
    RUST: re.compile(r"\w+_(expression|literal)|expression_statement|let_declaration|identifier|macro_invocation"),
}
_NOT_TRACED = re.compile(r"\.(d\.ts|min\.js|config\.\w+)$|(^|/)(setup\.py|build\.rs|(node_modules|vendor)/.*)$")


class Sees(Enum):
    NOTHING = auto()
    CONDITION = auto()
    RESULT = auto()
    ERROR = auto()


@dataclass(frozen=True, eq=False)
class Probe:
    number: int
    file: "ProbedFile"
    node: "Node"  # a statement, or the expression whose value it sees
    sees: Sees

    @property
    def lines(self) -> range:
        """Without those of the blocks inside it."""
        inner = next((each for each in descendants(self.node) if each.type in (*_BLOCKS, "switch_body")), None)
        return range(line_of(self.node), (line_of(inner) if inner else self.node.end_point[0] + 1) + 1)

    @property
    def parameters(self) -> list[str]:
        function = function_around(self.node)
        return parameters_of(function) if function and self.sees in (Sees.RESULT, Sees.ERROR) else []


@dataclass(frozen=True, eq=False)
class ProbedFile:
    path: str
    language: Language
    code: str
    tests: str  # those inside it, which get no probes
    root: "Node"
    probes: list[Probe]

    def with_probes(self, folder: str) -> str:
        starts = []
        ends = []
        for probe in self.probes:
            node = probe.node
            if probe.sees is Sees.NOTHING:
                starts.append((node.start_byte, self.language.probe.format(number=probe.number, folder=folder)))
            else:
                starts.append((node.start_byte, f"_mergejudge.saw({probe.number}, [{', '.join(probe.parameters)}], ("))
                ends.append((node.end_byte, "))"))
        inserted = [*ends, self._prelude(folder), *starts]
        text = replaced(self.code, [(at, at, each) for at, each in inserted]) + self.tests
        return self.language.unchecked(text)

    def _prelude(self, folder: str) -> tuple[int, str]:
        top = self.root.named_children
        leading = ("future_import_statement", "package_clause", "hash_bang_line")
        first = next(node for node in top if not is_comment(node) and node.type not in leading)
        is_a_module = any(node.type in ("import_statement", "export_statement") for node in top)
        if self.language is JAVASCRIPT and (is_a_module or self.path.endswith(".mjs")):
            return first.start_byte, f'import _mergejudge from "{folder}/mergejudge_tracer.cjs";\n'
        return first.start_byte, self.language.prelude.format(folder=folder)


def probed_files(tree: Tree, paths: Iterable[str]) -> list[ProbedFile]:
    """Those of the files that can have probes."""
    files = []
    count = 0
    for path in paths:
        language = language_of(path)
        text = tree.text(path)
        if language is None or tree.real(path) != path or len(text) > MAX_FILE_CHARS or _NOT_TRACED.search(path):
            continue
        code, tests = split(path, text)
        if NOT_DECODED not in text and (root := syntax_of(path, code)):
            file = ProbedFile(path, language, code, tests, root, [])
            file.probes.extend(Probe(number, file, *place) for number, place in enumerate(_places(file), count))
            count += len(file.probes)
            files += [file] if file.probes else []
    return files


def _places(file: ProbedFile) -> Iterator[tuple["Node", Sees]]:
    language = file.language
    for node in descendants(file.root):
        is_in_a_block = node.parent is not None and node.parent.type in (*_BLOCKS, *_CASES)
        if is_in_a_block and _STATEMENTS[language].fullmatch(node.type) and _takes_a_probe(node, language):
            yield node, Sees.NOTHING
        if language.values is None:
            continue
        value = next((each for each in node.named_children if not is_comment(each)), None)
        body = node.child_by_field_name("body")
        if node.type == "return_statement" and value:
            yield value, Sees.RESULT
        elif node.type in ("raise_statement", "throw_statement") and value:
            yield value, Sees.ERROR
        elif node.type == "arrow_function" and body and body.type != "statement_block":
            yield body, Sees.RESULT
        elif language is PYTHON and (condition := node.child_by_field_name("condition")):
            yield condition, Sees.CONDITION


def _takes_a_probe(statement: "Node", language: Language) -> bool:
    if language is not RUST:
        return not (is_comment(statement) or is_import(statement) or source_of(statement).startswith("super("))
    # An attribute would apply to the probe, and constants cannot call the file system.
    before = statement.prev_named_sibling
    owners = [each for each in ancestors(statement) if each.type in (*FUNCTIONS, "const_item", "static_item")]
    is_constant = any(re.search(r"\b(const|static)\b", source_of(each).partition("fn ")[0]) for each in owners)
    return bool(owners) and not is_constant and not (before and before.type == "attribute_item")
