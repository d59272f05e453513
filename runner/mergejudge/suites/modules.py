"""Finds the files behind a Python function's name, without running any of them."""

import ast
import posixpath
import re
from contextlib import suppress

from mergejudge.core.config import FILE_NAME
from mergejudge.core.errors import UserError
from mergejudge.repo.tree import Tree

_MAY_DEFINE_ANY_NAME = re.compile(r"import \*|def __getattr__")


def file_of(module: str, folder: str, tree: Tree) -> str | None:
    path = module.replace(".", "/")
    candidates = (f"{folder}/{root}/{path}{end}" for root in (".", "src") for end in (".py", "/__init__.py"))
    return next((each for each in map(posixpath.normpath, candidates) if each in tree), None)


def require_function(function: str, folder: str, tree: Tree) -> None:
    """Raises UserError."""
    module, _, name = function.partition(":")
    file = file_of(module, folder, tree)
    if file is None:
        fix = "Name it as it is imported from the root or from src/, or set the suite's dir"
        raise UserError(f"There is no module {module}", fix, FILE_NAME)
    text = tree.text(file)
    if not (re.search(rf"\b{name.partition('.')[0]}\b", text) or _MAY_DEFINE_ANY_NAME.search(text)):
        raise UserError(f"There is no function {name}", f"Define it, or correct {function} in {FILE_NAME}", file)


def files_used_by(function: str, folder: str, tree: Tree) -> set[str]:
    """Its module, and the repository's modules that it imports, directly or not."""
    found: set[str] = set()
    waiting = [function.partition(":")[0]]
    for module in waiting:
        if (file := file_of(module, folder, tree)) and file not in found:
            found.add(file)
            package = module if file.endswith("__init__.py") else module.rpartition(".")[0]
            waiting += _imports(tree.text(file), package)
    return found


def _imports(text: str, package: str) -> list[str]:
    modules = []
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                modules += [each.name for each in node.names]
            elif isinstance(node, ast.ImportFrom):
                parts = package.split(".")
                parent = parts[: len(parts) - node.level + 1] if node.level else []
                origin = ".".join(filter(None, [*parent, node.module]))
                modules += [origin, *(f"{origin}.{each.name}" for each in node.names)]
    return modules
