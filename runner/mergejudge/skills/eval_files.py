"""Finds the files that contain evals. Some are known by their name, and others near evals by their content."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from mergejudge.core.documents import load
from mergejudge.core.errors import Problem, UserError
from mergejudge.repo.tree import Tree
from mergejudge.skills import eval_dialects as dialects
from mergejudge.skills.eval_sections import sections, why_unsupported

SNIFFED_BYTES = 1_000_000
EVALS_LIKE = re.compile(r"(eval|trigger|cases|queries|scenario)[^/]*\.(json[lc5]?|ya?ml)$", re.IGNORECASE)
_DATA_FILE = re.compile(r"\.(json[lc5]?|ya?ml)$", re.IGNORECASE)
_NAMED_EVALS = re.compile(r"(^|[/._-])evals\.(json[lc5]?|ya?ml)$", re.IGNORECASE)
_MENTIONS_EVALS = re.compile(r"(?<![a-z])(evals?|evaluations?|triggers?)(?![a-z])", re.IGNORECASE)
_NEVER_EVALS = re.compile(
    r"^\.github/workflows/|(^|/)(eval_checks|node_modules)/"
    r"|(^|[/.])(feedback|grading|benchmark|timing|eval_metadata|schema)\.json$"
)
_SKILL_RESOURCES = re.compile(r"(references|assets|templates)/")


def _any_key(*groups: Collection[str]) -> re.Pattern[str]:
    names = "|".join(name.replace("_", "[ _-]?") for group in groups for name in group)
    return re.compile(rf"""(?<![\w-])({names})["']?[ \t]*:""", re.IGNORECASE)


_PROMPT_KEY = _any_key(dialects.PROMPTS)
_GRADING_KEY = _any_key(
    dialects.ASSERTION_LISTS, dialects.REFERENCES, dialects.FLAGS, ["expected_skill", "expect", "evals"]
)
_TRIGGER_KEY = _any_key(["should_trigger", "should_not_trigger", "should_trigger_prompts"])
_OTHER_RUNNERS_KEY = _any_key(dialects.OTHER_RUNNERS)
_UNIT_TEST_KEYS = {"input", "expected"}


class _Likeness(IntEnum):
    """How much a file's content looks like evals."""

    NONE = 0
    WEAK = 1  # it has prompts or something to grade by, but not both
    STRONG = 2


@dataclass(frozen=True, eq=False)
class EvalFile:
    path: str
    real: str | None  # None if it is a link that leads out of the repository
    document: Any = None
    problem: Problem | None = None


def find_eval_files(
    tree: Tree,
    skills: Collection[str],
    is_fixture: Callable[[str], bool],
    is_named: Callable[[str], bool],
    chosen_file: str,
) -> Iterator[EvalFile]:
    """`is_named` says whether the configuration names a path. `chosen_file` is read whatever its name."""
    inside = _in_evals_folders(tree, skills)
    outside = _other_candidates(tree, inside, lambda path: _is_near_evals(path, skills) or is_named(path), chosen_file)
    for path, real in sorted((inside | outside).items()):
        if path != chosen_file and (not _DATA_FILE.search(path) or _NEVER_EVALS.search(path) or is_fixture(path)):
            continue
        folder, _, name = path.rpartition("/")
        is_directly_in_evals = path in inside and posixpath.dirname(folder) in skills
        if (
            path == chosen_file
            or _NAMED_EVALS.search(path)
            or (is_directly_in_evals and EVALS_LIKE.search(name))
            or (folder in skills and re.match(r"(?i)eval\.|trigger", name))
        ):
            yield _read(tree, path, real)
            continue
        likeness = _likeness(tree, path, real, is_named=is_named(path))
        if likeness < (_Likeness.WEAK if is_directly_in_evals else _Likeness.STRONG):
            continue
        file = _read(tree, path, real)
        is_expected_here = is_named(path) or any(path.startswith(f"{each}/") for each in skills) or "evals/" in path
        # A file in an unknown layout is kept if it looks like evals and is where evals belong, so that it is reported.
        if (is_expected_here and likeness is _Likeness.STRONG) or file.problem:
            yield file
        else:
            yield from _if_it_has_cases(file)


def _in_evals_folders(tree: Tree, skills: Collection[str]) -> dict[str, str | None]:
    """Maps each file in a skill's evals/ to its real path. A dangling link is included, so that it is reported."""
    files: dict[str, str | None] = {}
    for skill in skills:
        folder = posixpath.join(skill, "evals")
        usual_file = f"{folder}/evals.json"
        files |= {f"{folder}/{name or 'evals.json'}": real for name, real in tree.under(folder)}
        if any(each.is_symlink() and not each.exists() for each in (tree.root / folder, tree.root / usual_file)):
            files[usual_file] = tree.real(usual_file)
    return files


def _other_candidates(
    tree: Tree, known: dict[str, str | None], is_wanted: Callable[[str], bool], chosen_file: str
) -> dict[str, str | None]:
    """Maps each further data file to its real path. A file with several paths counts once, by its own if possible."""
    paths: dict[str, str] = {}
    links_last = sorted(filter(_DATA_FILE.search, tree.files), key=lambda path: (tree.root / path).is_symlink())
    for path in links_last:
        if path not in known and (is_wanted(path) or path == chosen_file):
            paths.setdefault(tree.real(path) or path, path)
    taken = set(known.values())
    return {path: tree.real(path) for real, path in paths.items() if real not in taken or path == chosen_file}


def _is_near_evals(path: str, skills: Collection[str]) -> bool:
    if not (_MENTIONS_EVALS.search(path) or EVALS_LIKE.search(path) or "tests/" in path):
        return False
    in_skills = [path.removeprefix(f"{each}/") for each in skills if path.startswith(f"{each}/") or not each]
    if not in_skills:
        return bool(_MENTIONS_EVALS.search(path))
    inner = min(in_skills, key=len)  # the path from the nearest skill
    if _SKILL_RESOURCES.match(inner):
        return False
    return bool(_MENTIONS_EVALS.search(inner) or EVALS_LIKE.search(inner) or inner.startswith("tests/"))


def _likeness(tree: Tree, path: str, real: str | None, *, is_named: bool) -> _Likeness:
    """Searches the text for keys, so that it also recognises a file that does not parse."""
    if real is None or real not in tree or not (tree.root / real).is_file():
        return _Likeness.NONE
    with (tree.root / real).open(encoding="utf-8", errors="replace") as stream:
        text = stream.read(SNIFFED_BYTES)
    prompt_keys = _PROMPT_KEY.findall(text)
    grading_keys = _GRADING_KEY.findall(text)
    looks_like_unit_tests = {key.lower() for key in prompt_keys + grading_keys} == _UNIT_TEST_KEYS
    if looks_like_unit_tests and not (is_named or _MENTIONS_EVALS.search(path) or EVALS_LIKE.search(path)):
        return _Likeness.NONE
    is_for_another_runner = "eval" in path.lower() and _OTHER_RUNNERS_KEY.search(text)
    if (prompt_keys and grading_keys) or _TRIGGER_KEY.search(text) or is_for_another_runner:
        return _Likeness.STRONG
    return _Likeness.WEAK if prompt_keys or grading_keys else _Likeness.NONE


def _read(tree: Tree, path: str, real: str | None) -> EvalFile:
    try:
        if real is None:
            raise UserError("This link leads out of the repository", "Make it a plain file", path)
        file = tree.root / path
        return EvalFile(path, real, document=load(file, path) if file.exists() else None)
    except UserError as error:
        return EvalFile(path, real, problem=error.problem)


def _if_it_has_cases(file: EvalFile) -> Iterator[EvalFile]:
    try:
        if sections(file.document) or why_unsupported(file.document):
            yield file
    except UserError as error:  # two spellings of one key
        yield EvalFile(file.path, file.real, problem=error.problem)
