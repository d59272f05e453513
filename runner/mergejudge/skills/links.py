"""The files elsewhere in the repository that a skill's Markdown refers to."""

import posixpath
import re
from urllib.parse import unquote

from mergejudge.repo.tree import Tree

_REFERENCE = re.compile(r"\]\(<([^<>#\n]{1,500})|\]\(([^()\s#<]{1,500})|(?<![\w/.])((?:\.\./){1,20}[\w./-]{0,500}\w)")


def linked_files(tree: Tree, folder: str) -> set[str]:
    """By their real paths."""
    found = {real for target in link_targets(tree, folder) for _, real in tree.under(target) if real}
    return found - _own_files(tree, folder)


def link_targets(tree: Tree, folder: str, *, only_direct: bool = False) -> set[str]:
    """A linked page's own links count too, but not those of the pages in a linked folder."""
    found, pages, read = set[str](), sorted(_own_files(tree, folder)), set[str]()
    while pages:
        if (page := pages.pop()) in read or not page.lower().endswith(".md"):
            continue
        read.add(page)
        for written in {unquote("".join(groups)) for groups in _REFERENCE.findall(tree.text(page))}:
            homes = [""] if written.startswith("/") else dict.fromkeys([posixpath.dirname(page), folder])
            for target in (tree.real(posixpath.join(home, written.lstrip("/"))) for home in homes):
                if target and not f"{folder}/".startswith(f"{target}/"):
                    found.add(target)
                    pages += [target] if target in tree and not only_direct else []
    return found


def _own_files(tree: Tree, folder: str) -> set[str]:
    return {real for name, real in tree.under(folder) if real and not name.startswith("evals/")}
