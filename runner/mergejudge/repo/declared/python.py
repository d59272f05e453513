"""Finds the pytest and unittest tests in a Python file."""

import ast
import re
from collections.abc import Iterator, Sequence

from mergejudge.repo.declared.base import Declared

_SKIP = re.compile(
    r"^((pytest|unittest|mark|self)\.)*(skip\w*|SkipTest|xfail|importorskip|expectedFailure)$|^pytest\.exit$"
)
_GUARD = re.compile(r"requires?_|needs_")
_APPLIES_TO_ALL = re.compile(r"pytestmark|__test__|setup\w*|", re.IGNORECASE)
_HIDDEN = "hidden by a later definition of its name"
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def read_python(text: str, deselected: frozenset[str]) -> list[Declared]:
    """`deselected` names the markers that the runner's settings leave out. Raises SyntaxError."""
    return list(_tests(ast.parse(text).body, "", {}, deselected))


def marks_in(node: ast.AST, deselected: frozenset[str] = frozenset(), condition: str = "") -> set[str]:
    """Returns the skips and expected failures in the node, each with its conditions but not its reason."""
    if isinstance(node, ast.If):
        test = ast.unparse(node.test)
        marks: set[str] = set()
        for each in (node.test, *node.body):
            marks |= marks_in(each, deselected, f"{condition}if {test}: ")
        for each in node.orelse:
            marks |= marks_in(each, deselected, f"{condition}if not ({test}): ")
        return marks
    if isinstance(node, ast.Assign) and ast.unparse(node).startswith("__test__ ="):
        return {ast.unparse(node)}
    called = node.func if isinstance(node, ast.Call) else node
    is_call = called is not node
    if isinstance(called, ast.Attribute) or (isinstance(called, ast.Name) and is_call):
        name = ast.unparse(called)
        can_skip = is_call or "mark." in name or name.startswith("unittest.")
        if (can_skip and _SKIP.search(name)) or ("mark." in name and name.rpartition(".")[2] in deselected):
            return {condition + name + _conditions(node)}
    bare = (each.id for each in getattr(node, "decorator_list", ()) if isinstance(each, ast.Name))
    inner = (marks_in(child, deselected, condition) for child in ast.iter_child_nodes(node))
    return {name for name in bare if _SKIP.search(name) or _GUARD.match(name)}.union(*inner)


def _conditions(node: ast.AST) -> str:
    if not isinstance(node, ast.Call):
        return ""
    name = ast.unparse(node.func)
    starts_with_reason = name.endswith(("skip", "skipTest", "SkipTest")) and "importor" not in name
    positional = [] if starts_with_reason else node.args[:1]
    given = [*positional, *(each for each in node.keywords if each.arg != "reason")]
    return f"({', '.join(map(ast.unparse, given))})" if given else ""


def _tests(
    statements: Sequence[ast.stmt], group: str, outer: dict[str, set[str]], deselected: frozenset[str]
) -> Iterator[Declared]:
    """`outer` maps a name to the marks of a test that uses it; those under "" apply to every test."""
    named = {name: set(marks) for name, marks in outer.items()}
    for statement in statements:
        if not _declares(statement):
            name = _name_of(statement)
            applies_to_all = _APPLIES_TO_ALL.fullmatch(name) or "autouse=True" in ast.unparse(statement)
            named.setdefault("" if applies_to_all else name, set()).update(marks_in(statement, deselected))
    last_by_name = {_name_of(statement): statement for statement in statements}
    for statement in filter(_declares, statements):
        hidden = set() if last_by_name[_name_of(statement)] is statement else {_HIDDEN}
        if isinstance(statement, ast.ClassDef):
            header = ast.ClassDef(**{**vars(statement), "body": []})
            own = marks_in(header, deselected).union(hidden, *(named.get(word, ()) for word in ["", *_words(header)]))
            yield from _tests(statement.body, f"{group} {statement.name}".strip(), {**named, "": own}, deselected)
        elif isinstance(statement, _Function):
            marks = marks_in(statement, deselected).union(*(named.get(word, ()) for word in ["", *_words(statement)]))
            body = tuple(word for each in statement.body for word in _words(each))
            yield Declared(statement.name, statement.lineno, group, body, frozenset(marks | hidden))


def _declares(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ClassDef):
        return bool(statement.name.startswith("Test") or statement.bases or re.search("Mixin|Base", statement.name))
    return (
        isinstance(statement, _Function)
        and statement.name.startswith("test")
        and not any("fixture" in ast.unparse(each).partition("(")[0].split(".") for each in statement.decorator_list)
    )


def _name_of(statement: ast.stmt) -> str:
    if isinstance(statement, ast.Assign) and "importorskip" not in ast.unparse(statement.value):
        return ast.unparse(statement.targets[0])
    return statement.name if isinstance(statement, _Function | ast.ClassDef) else ""


def _words(node: ast.AST) -> list[str]:
    return re.findall(r"\w+", ast.unparse(node))
