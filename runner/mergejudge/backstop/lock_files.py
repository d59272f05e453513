"""Recognises the files that say which packages a project needs."""

import posixpath
import re

_LOCK_FILE = re.compile(
    r".*\.lockb?|.*-lock\.(json|yaml)|packages\.lock\.json|npm-shrinkwrap\.json|.*\.lockfile|pylock.*\.toml"
    r"|.*(requirements|constraints).*\.(txt|in)|pyproject\.toml|setup\.(py|cfg)|Pipfile|(uv|poetry)\.toml"
    r"|package\.json|pnpm-workspace\.yaml|\.npmrc|\.yarnrc(\.yml)?|bunfig\.toml"
    r"|go\.(mod|sum|work|work\.sum)|Cargo\.toml|rust-toolchain(\.toml)?"
    r"|Gemfile|.*\.gemspec|composer\.json|pom\.xml|.*\.gradle(\.kts)?|gradle\.properties|.*\.versions\.toml"
    r"|.*\.[cfv][sb]proj|Directory\.\w+\.(props|targets)|global\.json"
    r"|\.(python|node|ruby)-version|\.tool-versions|\.nvmrc"
)


def is_lock_file_of(folder: str, path: str) -> bool:
    """Whether it is a lock file or a manifest, in the folder, below it or in a folder above it."""
    parent = posixpath.dirname(path)
    is_near = folder == "." or not parent or f"{folder}/".startswith(f"{parent}/") or path.startswith(f"{folder}/")
    return is_near and is_lock_file(path)


def is_lock_file(path: str) -> bool:
    return _LOCK_FILE.fullmatch(posixpath.basename(path)) is not None
