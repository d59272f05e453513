"""Guesses which submodules that are not checked out contain cases, from what the repository says about them."""

import re

from mergejudge.core.config import covers
from mergejudge.repo.tree import Tree
from mergejudge.skills.index import SkillIndex

_SUGGESTS_CASES = re.compile(r"(?i)skill|(^|[/_.-])evals?([/_.-]|$)|(^|/)(\.claude|\.agents|\.codex|qa)(/|$)")
_PLUGIN_LIST = re.compile(r"(^|/)\.(claude|codex)-plugin/[^/]+\.json$")


def with_cases(index: SkillIndex) -> list[str]:
    """The missing submodules that probably contain cases, unlike a vendored library."""
    tree = index.tree
    if not tree.missing_submodules:
        return []
    found: set[str] = set()
    for path in filter(None, _paths_to_cases(index)):
        found.update(tree.submodules_at(path.lstrip("/")))
    for path in tree.missing_submodules:
        if _SUGGESTS_CASES.search(path) or _SUGGESTS_CASES.search(_repository_name(tree, path)):
            found.add(path)
    return [path for path in not_excluded(index) if path in found]


def not_excluded(index: SkillIndex) -> list[str]:
    exclude = index.config.discovery.exclude
    return sorted(path for path in index.tree.missing_submodules if not covers(exclude, f"{path}/"))


def _paths_to_cases(index: SkillIndex) -> list[str]:
    """The paths that the configuration, plugin lists and symbolic links point to as holding skills or evals."""
    tree = index.tree
    paths = [re.sub(r"[^/]*[*?\[].*", "", glob) for glob in index.eval_globs if glob[0] != "!"]  # up to a wildcard
    for file in filter(_PLUGIN_LIST.search, tree.files):
        plugin = _PLUGIN_LIST.sub(r"\1", file)
        paths += [plugin + path for path in re.findall(r'"\./([^"\\]+)"', tree.text(file))]
    return paths + [path for path in tree.files if _SUGGESTS_CASES.search(path) and (tree.root / path).is_symlink()]


def _repository_name(tree: Tree, path: str) -> str:
    """The last part of a submodule's URL."""
    for section in re.split(r"(?m)^\s*\[", tree.text(".gitmodules")):
        fields = dict(re.findall(r'(?m)^\s*(path|url)\s*=\s*"?(.*?)"?\s*$', section))
        if fields.get("path") == path:
            return str(fields.get("url", "")).rstrip("/").rpartition("/")[2]
    return ""
