"""Which members of a JavaScript workspace a command runs a script in."""

import posixpath
import re
from fnmatch import fnmatchcase
from itertools import pairwise

import yaml

from mergejudge.cases.weakening import parse
from mergejudge.core.nested import at
from mergejudge.repo.tree import Tree, join

_IN_MEMBERS = re.compile(
    r"npm .*(?<= )(-ws?|--ws|--workspaces?)( |$)|pnpm .*(?<= )(-r|--recursive|-F|--filter) |pnpm .* (-r|--recursive)$"
    r"|yarn workspaces? |bun .*(?<= )(-F|--filter|--workspaces)( |$)|((yarn|pnpm|bunx) (exec )?)?(turbo|lerna) "
)
_GOES_ON = re.compile(r"npm |bun |.* --no-bail( |$)|.*turbo .* --continue( |$)(?!never|dep)")
_INCLUDES_THE_ROOT = re.compile(r"yarn workspaces foreach |.* --include-workspace-root")
_CHOOSING = ("-w", "--workspace", "workspace", "-F", "--filter", "--scope", "--include")
_LEAVING_OUT = ("--exclude", "--ignore")
_NAME_OR_PATH = re.compile(r"(?!.*\.\.\.)[\w./*-]+")  # unlike a choice by dependencies, or by what has changed


def members_run_by(tree: Tree, folder: str, words: list[str]) -> list[str] | None:
    """Their folders, or None for another kind of command. In doubt, a member is among them."""
    command = " ".join(words)
    if not _IN_MEMBERS.match(command):
        return None
    chosen = [value for option, value in pairwise(words) if option in _CHOOSING]
    wanted = [each for each in chosen if not each.startswith("!")]
    unwanted = [each[1:] for each in chosen if each.startswith("!")]
    unwanted += [value for option, value in pairwise(words) if option in _LEAVING_OUT]
    is_every_one_wanted = not (wanted and all(map(_NAME_OR_PATH.fullmatch, wanted)))
    found = []
    for member in [*_members(tree, folder), *([""] if _INCLUDES_THE_ROOT.match(command) else [])]:
        package = parse("package.json", tree.text(join(folder, member, "package.json")))
        name = str(at(package, "name")).removeprefix("@")  # as in `words`
        if (is_every_one_wanted or _is_among(member, name, wanted)) and not _is_among(member, name, unwanted):
            found.append(join(folder, member))
    return found


def goes_on_after_a_failure(words: list[str]) -> bool:
    """Whether the other members' scripts still run."""
    return bool(_GOES_ON.match(" ".join(words)))


def _members(tree: Tree, folder: str) -> list[str]:
    globs = _member_globs(tree, folder)
    included = [glob for glob in globs if not glob.startswith("!")]
    excluded = [glob[1:] for glob in globs if glob.startswith("!")]
    prefix = f"{folder}/" if folder else ""
    below = (path.removeprefix(prefix) for path in tree.files if path.startswith(prefix))
    packages = (posixpath.dirname(path) for path in below if path.endswith("/package.json"))
    return [each for each in packages if _is_listed(each, included) and not _is_listed(each, excluded)]


def _member_globs(tree: Tree, folder: str) -> list[str]:
    try:
        globs = at(yaml.load(tree.text(join(folder, "pnpm-workspace.yaml")), yaml.BaseLoader), "packages")
    except (yaml.YAMLError, RecursionError):
        globs = None
    listed = at(parse("package.json", tree.text(join(folder, "package.json"))), "workspaces")
    globs = globs or at(listed, "packages") or listed
    return list(map(str, globs)) if isinstance(globs, list) else []


def _is_among(path: str, name: str, globs: list[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs) or _is_listed(path or ".", globs)


def _is_listed(path: str, globs: list[str]) -> bool:
    """A single * stays within one folder."""
    return any(
        fnmatchcase(path, glob) and ("**" in glob or glob.count("/") == path.count("/"))
        for glob in map(posixpath.normpath, globs)
    )
