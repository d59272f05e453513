"""A skill, as an agent is given it."""

import re
from pathlib import Path

from mergejudge.core.text import plain_key
from mergejudge.core.values import Value


class Skill(Value):
    name: str
    title: str = ""  # the name in its header
    description: str = ""
    needs: list[str] = []  # tools that no sandbox brings by itself
    instructions: str
    files: dict[str, Path]  # what an agent may see: never the evals. Those that it links to start with ../

    @property
    def folder_name(self) -> str:
        return self.name.rpartition("/")[2]


def answers_to(skill: Skill, name: str) -> bool:
    """A plugin's name or a path may stand before it."""
    return plain_key(re.split(r"[:/]", name.rstrip("/"))[-1]) in map(plain_key, (skill.folder_name, skill.title or "/"))
