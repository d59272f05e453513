"""Gives each tool one name, whatever an agent or an eval calls it."""

import re

SKILL = "skill"
WEB = "web"
_ALIASES = {
    "bash": "shell sh terminal execcommand commandexecution runcommand runshellcommand",
    "read": "readfile view",
    "write": "writefile create createfile",
    "edit": "editfile multiedit applypatch",
    "agent": "task",
    SKILL: "loadskill",
    WEB: "webfetch websearch fetch fetchurl googlewebsearch browser",
}
_NAMES = {alias: name for name, aliases in _ALIASES.items() for alias in (name, *aliases.split())}


def tool_name(written: str) -> str:
    return _NAMES.get(re.sub(r"[\W_]", "", written.lower()), written.lower())


def outside_tools(allowed: str) -> list[str]:
    """The tools in a skill's allowed-tools that a sandbox does not have by default: web tools and MCP tools."""
    names = re.findall(r"[\w*.:/-]+", re.sub(r"\([^()]*\)", " ", allowed))
    return [name for name in dict.fromkeys(names) if tool_name(name) == WEB or re.match(r"(?i)mcp($|[_:./])", name)]
