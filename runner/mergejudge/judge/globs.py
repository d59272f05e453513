"""Turns the globs with which matchers name files into regular expressions."""

import re

_TOKEN = re.compile(r"(?s)\*\*/|\*+|\[[!^]?[^\[\]/]+\]|.")
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
UNSUPPORTED = re.compile(r"[!@+*?]\(.*\)|\{\w+\.\.\w+\}|^!|\$\{|\{\{\s*\w+\s*\}\}")  # shell or template syntax


def as_pattern(glob: str) -> str:
    """A regular expression that matches a whole path."""
    groups = [[""]]  # the choices in each open brace
    for token in _TOKEN.findall(glob):
        if token == "{":
            groups.append([""])
        elif token == "," and groups[1:]:
            groups[-1].append("")
        elif token == "}" and groups[1:]:
            choices = groups.pop()
            groups[-1][-1] += f"(?:{'|'.join(choices)})" if choices[1:] else rf"\{{{choices[0]}\}}"
        else:
            groups[-1][-1] += _piece(token)
    return r"(?s)\A" + r"\{".join(",".join(choices) for choices in groups) + r"\Z"


def has_wildcard(glob: str) -> bool:
    return "*" in glob or "?" in glob


def _piece(token: str) -> str:
    if token.startswith("[") and token[1:]:  # a set, or a name such as [id].tsx
        is_negated = token[1] in "!^"
        members = re.findall(r"(?s)(.)(?:-(.))?", token[2:-1] if is_negated else token[1:-1])
        if members and all(first <= last for first, last in members if last):
            ranges = "".join(f"{re.escape(first)}-{re.escape(last or first)}" for first, last in members)
            negation = "^/" if is_negated else ""
            return f"(?:{re.escape(token)}|[{negation}{ranges}])"
    if token.startswith("**") and token not in _WILDCARDS:
        return ".*"
    return _WILDCARDS.get(token) or re.escape(token)
