"""Python imports this file when it starts. It waits for unittest to be imported, and then has it record its tests."""

import sys
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder
from typing import Any

_FOLDER = __file__.rpartition("/")[0]


class _UnittestFinder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = PathFinder.find_spec(name, path) if name == "unittest.main" else None
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_watch(module: Any) -> None:
            execute(module)
            with suppress(ImportError, SyntaxError):  # our folder has left the path, or this Python is too old
                import_module("mergejudge_unittest").watch(module.TestProgram)

        spec.loader.exec_module = execute_and_watch
        return spec


def _import_the_hidden_one() -> None:
    """Python imports only the first sitecustomize on its path."""
    spec: Any = PathFinder.find_spec("sitecustomize", [path for path in sys.path if path != _FOLDER])
    if spec and spec.loader:
        module = import_module("importlib.util").module_from_spec(spec)
        sys.modules["sitecustomize"] = module
        spec.loader.exec_module(module)


sys.meta_path.insert(0, _UnittestFinder())
_import_the_hidden_one()
