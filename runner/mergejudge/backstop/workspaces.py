"""Which members of a JavaScript workspace a command runs a script in."""

import re
from fnmatch import fnmatchcase
from itertools import pairwise

from mergejudge.backstop.detection.layout import Globs, Layout, relative
from mergejudge.backstop.detection.node_scripts import member_globs
from mergejudge.repo.tree import join

_IN_MEMBERS = re.compile(
    r"npm .*(?<= )(-ws?|--ws|--workspaces?)( |$)|pnpm .*(?<= )(-r|--recursive|-F|--filter) |pnpm .* (-r|--recursive)$"
    r"|yarn workspaces? |bun .*(?<= )(-F|--filter|--workspaces)( |$)|((yarn|pnpm|bunx) (exec )?)?(turbo|lerna) "
)
_GOES_ON = re.compile(
    r"npm |bun |.* --no-bail( |$)|.*turbo .* --continue( |$)(?!never|dep)"
    # Yarn's default number of jobs is 1 on a small machine, and then it stops.
    r"|yarn (?!.* (-[A-Za-z]*t|--topological))(?=.* (-[A-Za-z]*p|--parallel)).* (-j|--jobs) (?!1 )"
)
_INCLUDES_THE_ROOT = re.compile(r"yarn workspaces foreach |.* --include-workspace-root")
_CHOOSING = ("-w", "--workspace", "workspace", "-F", "--filter", "--scope", "--include")
_LEAVING_OUT = ("--exclude", "--ignore")
_NAME_OR_PATH = re.compile(r"(?!.*\.\.\.)[\w./*-]+")  # unlike a choice by dependencies, or by what has changed


def members_run_by(layout: Layout, folder: str, words: list[str]) -> list[str] | None:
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
    for member in [*_members(layout, folder), *([""] if _INCLUDES_THE_ROOT.match(command) else [])]:
        name = str(layout.data(join(folder, member), "package.json").get("name")).removeprefix("@")  # as in `words`
        if (is_every_one_wanted or _is_among(member, name, wanted)) and not _is_among(member, name, unwanted):
            found.append(join(folder, member))
    return found


def goes_on_after_a_failure(words: list[str]) -> bool:
    """Whether the other members' scripts still run."""
    return bool(_GOES_ON.match(" ".join(words)))


def _members(layout: Layout, folder: str) -> list[str]:
    """From the workspace's own folder."""
    globs = Globs(member_globs(layout, folder))
    packages = (relative(package, folder) for package in sorted(layout.folders_with("package.json") - {folder}))
    return [package for package in packages if package in globs]


def _is_among(path: str, name: str, globs: list[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs) or path in Globs(globs)
