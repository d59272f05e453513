"""A skill in the form that is given to an agent."""

import re
from pathlib import Path

from mergejudge.core.text import plain_key
from mergejudge.core.values import Value


class Skill(Value):
    name: str
    title: str = ""  # the name in its header
    description: str = ""
    needs: list[str] = []  # tools that a sandbox does not have by default
    instructions: str
    files: dict[str, Path]  # what an agent may see, so never the evals; linked files start with ../

    @property
    def folder_name(self) -> str:
        return self.name.rpartition("/")[2]


def has_name(skill: Skill, name: str) -> bool:
    """Whether the name refers to this skill. It may have a plugin's name or a path in front."""
    wanted = plain_key(re.split(r"[:/]", name.rstrip("/"))[-1])
    names = [skill.folder_name, skill.title] if skill.title else [skill.folder_name]
    return wanted in map(plain_key, names)
