"""Finds the files of a case that are only Git LFS pointers, because their content was not fetched."""

from functools import cache
from pathlib import Path

from mergejudge.repo.tree import is_pointer

_is_pointer = cache(is_pointer)  # every case of a skill asks about its files


def needed_pointers(given: dict[str, Path], skill_files: dict[str, Path]) -> list[str]:
    pointers = [name for name, file in given.items() if _is_pointer(file)]
    return [name for name in pointers if not name.startswith("../") or _is_needed(skill_files, name)]


def _is_needed(files: dict[str, Path], linked: str) -> bool:
    """A file outside the skill is needed only if the skill's own pages mention it, unlike a linked README's logo."""
    pages = (file for page, file in files.items() if page.lower().endswith(".md") and not page.startswith("../"))
    text = "".join(file.read_text(encoding="utf-8", errors="replace") for file in pages)
    return any(part in text for part in Path(linked).parts[-2:] if part != "..")
