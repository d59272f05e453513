"""pytest's and unittest's tests."""

import ast
import re
from collections.abc import Iterator, Sequence

from mergejudge.repo.declared.base import Declared

_SKIP = re.compile(
    r"^((pytest|unittest|mark|self)\.)*(skip\w*|SkipTest|xfail|importorskip|expectedFailure)$|^pytest\.exit$"
)
_GUARD = re.compile(r"requires?_|needs_")
_REACHES_ALL = re.compile(r"pytestmark|__test__|setup\w*|", re.IGNORECASE)
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def read_python(text: str, deselected: frozenset[str]) -> list[Declared]:
    """`deselected` names the markers that the runner's settings leave out. Raises SyntaxError."""
    return list(_tests(ast.parse(text).body, "", {}, deselected))


def marks_in(node: ast.AST, deselected: frozenset[str] = frozenset(), condition: str = "") -> set[str]:
    """Each with its conditions, and without its reason."""
    if isinstance(node, ast.If):
        test = ast.unparse(node.test)
        branches = ((f"if {test}: ", [node.test, *node.body]), (f"if not ({test}): ", node.orelse))
        return {mark for own, body in branches for each in body for mark in marks_in(each, deselected, condition + own)}
    if isinstance(node, ast.Assign) and ast.unparse(node).startswith("__test__ ="):
        return {ast.unparse(node)}
    called = node.func if isinstance(node, ast.Call) else node
    if isinstance(called, ast.Attribute) or (isinstance(called, ast.Name) and called is not node):
        name = ast.unparse(called)
        is_pytests = called is not node or "mark." in name or name.startswith("unittest.")
        if (is_pytests and _SKIP.search(name)) or ("mark." in name and name.rpartition(".")[2] in deselected):
            return {condition + name + _conditions(node)}
    bare = (each.id for each in getattr(node, "decorator_list", ()) if isinstance(each, ast.Name))
    inner = (marks_in(child, deselected, condition) for child in ast.iter_child_nodes(node))
    return {name for name in bare if _SKIP.search(name) or _GUARD.match(name)}.union(*inner)


def _conditions(node: ast.AST) -> str:
    if not isinstance(node, ast.Call):
        return ""
    is_message = ast.unparse(node.func).endswith(("skip", "skipTest", "SkipTest")) and "importor" not in ast.unparse(
        node.func
    )
    given = [*([] if is_message else node.args[:1]), *(each for each in node.keywords if each.arg != "reason")]
    return f"({', '.join(map(ast.unparse, given))})" if given else ""


def _tests(
    statements: Sequence[ast.stmt], group: str, outer: dict[str, set[str]], deselected: frozenset[str]
) -> Iterator[Declared]:
    """`outer` maps a name to the marks of a test that uses it; those under "" reach every test."""
    named = {name: set(marks) for name, marks in outer.items()}
    for statement in statements:
        if not _declares(statement):
            name = _name_of(statement)
            reaches_all = _REACHES_ALL.fullmatch(name) or "autouse=True" in ast.unparse(statement)
            named.setdefault("" if reaches_all else name, set()).update(marks_in(statement, deselected))
    for statement in filter(_declares, statements):
        if isinstance(statement, ast.ClassDef):
            shell = ast.ClassDef(**{**vars(statement), "body": []})
            own = marks_in(shell, deselected).union(*(named.get(word, ()) for word in ["", *_words(shell)]))
            yield from _tests(statement.body, f"{group} {statement.name}".strip(), {**named, "": own}, deselected)
        elif isinstance(statement, _Function):
            marks = marks_in(statement, deselected).union(*(named.get(word, ()) for word in ["", *_words(statement)]))
            body = tuple(word for each in statement.body for word in _words(each))
            yield Declared(statement.name, statement.lineno, group, body, frozenset(marks))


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
