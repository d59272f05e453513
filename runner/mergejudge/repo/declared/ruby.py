"""Finds RSpec's examples and Minitest's tests in a Ruby file, from its indentation."""

import re
from dataclasses import dataclass, field

from mergejudge.repo.declared.base import FOCUS, Declared
from mergejudge.repo.declared.syntax import MAX_WORDS

_OPENING = re.compile(
    r"(?:RSpec\.)?(?P<prefix>[xf]?)(?:(?P<group>describe|context|feature|shared_examples\w*|class)"
    r"|it|specify|example|scenario|test|def (?P<method>test_\w+))\b(?![.?!:]| *=)"
    r"""[ (]*(?:"(?P<double>(?:\\.|[^"\\])*)"|'(?P<single>(?:\\.|[^'\\])*)'|(?P<bare>(?!do\b)[\w:]+))?(?P<rest>.*)"""
)
_SKIP = re.compile(r"(skip|pending)\b(?! *=)|before\b.*\b(skip|pending)\b")
_SKIPPED_BY_METADATA = re.compile(r":(skip|pending)\b|\b(skip|pending|if|unless):")
_MAX_DEPTH = 20


@dataclass
class _Block:
    indent: int
    name: str
    line: int
    is_a_test: bool
    around: list["_Block"]
    marks: set[str]
    body: list[str] = field(default_factory=list)


def read_ruby(text: str) -> list[Declared]:
    code = re.sub(r"(?ms)^=begin\b.*?(^=end\b|\Z)", lambda found: "\n" * found[0].count("\n"), text)
    tests: list[_Block] = []
    focused = []
    around: list[_Block] = []
    for number, line in enumerate(code.split("\n"), 1):
        statement = line.strip()
        if not statement or statement.startswith("#"):
            continue
        indent = len(line) - len(line.lstrip())
        around = [block for block in around[:_MAX_DEPTH] if block.indent < indent]
        found = None if around and around[-1].is_a_test else _OPENING.fullmatch(statement)
        if found:
            name = found["method"] or found["double"] or found["single"] or found["bare"] or ""
            marks = {"skip"} if found["prefix"] == "x" or _SKIPPED_BY_METADATA.search(found["rest"]) else set()
            block = _Block(indent, name, number, not found["group"], around, marks, re.findall(r"\w+", found["rest"]))
            tests += [block] if block.is_a_test else []
            around = [*around, block]
            if found["prefix"] == "f" or re.search(r":focus\b|\bfocus: true", found["rest"]):
                focused.append(Declared(FOCUS, number, name))
        elif around:
            around[-1].body += re.findall(r"\w+", statement)
            if _SKIP.match(statement):
                around[-1].marks.add(" ".join(re.sub(r"""(["']).*?\1|[()]""", " ", statement).split()))
    return [*map(_declared, tests), *focused]


def _declared(test: _Block) -> Declared:
    marks = frozenset(mark for block in (*test.around, test) for mark in block.marks)
    group = " ".join(block.name for block in test.around)
    return Declared(test.name, test.line, group, tuple(test.body[:MAX_WORDS]), marks)
