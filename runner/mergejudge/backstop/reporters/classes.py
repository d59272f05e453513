"""Finds the source file of a test's class, for runners that name only the class."""

import posixpath
import re
from collections import defaultdict
from functools import cache

from mergejudge.repo.tree import Tree

_SOURCE = re.compile(r"([^/]+)\.(java|kt|groovy|scala|cs|fs|vb)$")


def file_of_class(tree: Tree, folder: str, class_name: str) -> str | None:
    """The one file in the folder that is named after the class. Among several, the package decides."""
    path = re.split(r"[$+(]", class_name)[0].replace(".", "/")  # a nested class is in the file of the outer one
    named = _sources(tree).get(posixpath.basename(path), [])
    files = [file for file in named if folder == "." or file.startswith(f"{folder}/")]
    if len(files) > 1:
        files = [file for file in files if f"/{path}." in f"/{file}"]
    return files[0] if len(files) == 1 else None


@cache
def _sources(tree: Tree) -> dict[str, list[str]]:
    by_name = defaultdict(list)
    for file in tree.files:
        if found := _SOURCE.search(file):
            by_name[found[1]].append(file)
    return by_name
