"""Recognises the files that a tool writes. A judge may read them, but need not before it passes a check."""

import re
from collections.abc import Callable
from functools import cache

from mergejudge.repo.files import ignore_rules
from mergejudge.repo.tree import Tree

IsGenerated = Callable[[str], bool]

_BY_NAME = re.compile(
    r"(\.lockb?|-lock\.(json|yaml)|\.lockfile|\.lock\.(json|hcl)|\.min\.(js|css)|\.(js|css)\.map"
    r"|\.pb(\.gw)?\.(go|cc|h)|_pb2(_grpc)?\.pyi?|\.(g|freezed)\.dart"
    r"|(^|/)(npm-shrinkwrap\.json|go(\.work)?\.sum|pylock[^/]*\.toml|Package\.resolved))$"
)
_ATTRIBUTE = re.compile(r"^([^#!\s]\S*)[ \t](?:.*[ \t])?(-?)linguist-generated(=false)?\b", re.MULTILINE)
_HEADER = re.compile(
    r"^\W*(@generated\b|(code |auto-?)?generated\b.*\bdo not edit\b|this file (is|was) auto-?generated)", re.I | re.M
)
_HEADER_CHARS = 300


@cache
def generated_files(trusted: Tree) -> IsGenerated:
    """Only a header or an attribute in the `trusted` tree counts, so that a change cannot mark its own code."""
    attributes = _ATTRIBUTE.findall(trusted.text(".gitattributes"))
    marked = ignore_rules(f"{'!' if unset or false else ''}{pattern}" for pattern, unset, false in attributes)

    @cache
    def is_generated(path: str) -> bool:
        by_name = _BY_NAME.search(path) or marked.match_file(path)
        return bool(by_name or _HEADER.search(trusted.text(path)[:_HEADER_CHARS]))

    return is_generated
