"""Which of the submodules that are not checked out would hold cases, by what the repository says about them."""

import re

from mergejudge.core.config import covers
from mergejudge.repo.tree import Tree
from mergejudge.skills.index import SkillIndex

_OF_CASES = re.compile(r"(?i)skill|(^|[/_.-])evals?([/_.-]|$)|(^|/)(\.claude|\.agents|\.codex|qa)(/|$)")
_PLUGIN_LIST = re.compile(r"(^|/)\.(claude|codex)-plugin/[^/]+\.json$")


def with_cases(index: SkillIndex) -> list[str]:
    """A vendored library is none of them."""
    tree, config = index.tree, index.config
    if not tree.missing_submodules:
        return []
    globs = [*config.discovery.include, *(glob for each in config.skills.values() for glob in each.evals)]
    named = [re.sub(r"[^/]*[*?\[].*", "", glob) for glob in globs if glob[0] != "!"]
    for file in filter(_PLUGIN_LIST.search, tree.files):
        home = _PLUGIN_LIST.sub(r"\1", file)
        named += [home + path for path in re.findall(r'"\./([^"\\]+)"', tree.text(file))]
    named += [path for path in tree.files if _OF_CASES.search(path) and (tree.root / path).is_symlink()]
    found = {each for path in named if path for each in tree.submodules_at(path.lstrip("/"))}
    found |= {
        path for path in tree.missing_submodules if any(map(_OF_CASES.search, (path, _name_at_its_host(tree, path))))
    }
    return [path for path in not_excluded(index) if path in found]


def not_excluded(index: SkillIndex) -> list[str]:
    exclude = index.config.discovery.exclude
    return sorted(path for path in index.tree.missing_submodules if not covers(exclude, f"{path}/"))


def _name_at_its_host(tree: Tree, path: str) -> str:
    for section in re.split(r"(?m)^\s*\[", tree.text(".gitmodules")):
        fields = dict(re.findall(r'(?m)^\s*(path|url)\s*=\s*"?(.*?)"?\s*$', section))
        if fields.get("path") == path:
            return str(fields.get("url", "")).rstrip("/").rpartition("/")[2]
    return ""
