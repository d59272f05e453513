"""Which files hold evals. A few names say so; for the others near evals, the content decides."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from mergejudge.core import documents as located
from mergejudge.core.errors import Problem, UserError
from mergejudge.repo.tree import Tree
from mergejudge.skills import eval_dialects as dialects
from mergejudge.skills.eval_sections import declined, sections

SNIFFED_BYTES = 1_000_000
EVALS_LIKE = re.compile(r"(eval|trigger|cases|queries|scenario)[^/]*\.(json[lc5]?|ya?ml)$", re.IGNORECASE)
_DATA = re.compile(r"\.(json[lc5]?|ya?ml)$", re.IGNORECASE)
_SURE = re.compile(r"(^|[/._-])evals\.(json[lc5]?|ya?ml)$", re.IGNORECASE)
_NEAR = re.compile(r"(?<![a-z])(evals?|evaluations?|triggers?)(?![a-z])", re.IGNORECASE)
_NEVER = re.compile(
    r"^\.github/workflows/|(^|/)(eval_checks|node_modules)/"
    r"|(^|[/.])(feedback|grading|benchmark|timing|eval_metadata|schema)\.json$"
)
_MATERIAL = re.compile(r"(references|assets|templates)/")


def _key(*groups: Collection[str]) -> re.Pattern[str]:
    names = "|".join(name.replace("_", "[ _-]?") for group in groups for name in group)
    return re.compile(rf"""(?<![\w-])({names})["']?[ \t]*:""", re.IGNORECASE)


_PROMPT = _key(dialects.PROMPTS)
_GRADING = _key(dialects.ASSERTION_LISTS, dialects.REFERENCES, dialects.FLAGS, ["expected_skill", "expect", "evals"])
_OF_UNIT_TESTS = {"input", "expected"}
_QUERIES = _key(["should_trigger", "should_not_trigger", "should_trigger_prompts"])
_DECLINED = _key(dialects.DECLINED)


@dataclass(frozen=True, eq=False)
class EvalFile:
    path: str
    real: str | None
    is_sure: bool  # by its name
    document: Any = None
    problem: Problem | None = None


def find_eval_files(
    tree: Tree, skills: Collection[str], is_fixture: Callable[[str], bool], is_named: Callable[[str], bool], lone: str
) -> Iterator[EvalFile]:
    own: dict[str, str | None] = {}
    for folder in skills:
        evals = posixpath.join(folder, "evals")
        own |= {f"{evals}/{name or 'evals.json'}": real for name, real in tree.under(evals)}
        if any(
            each.is_symlink() and not each.exists() for each in (tree.root / evals, tree.root / evals / "evals.json")
        ):
            own[f"{evals}/evals.json"] = tree.real(f"{evals}/evals.json")
    taken, apart = set(own.values()), dict[str | None, str]()
    for path in sorted(filter(_DATA.search, tree.files), key=lambda path: (tree.root / path).is_symlink()):
        if path not in own and (_is_near(path, skills) or is_named(path) or path == lone):
            apart.setdefault(tree.real(path) or path, path)
    paths = own | {path: tree.real(path) for real, path in apart.items() if real not in taken or path == lone}
    for path, real in sorted(paths.items()):
        if path == lone or (_DATA.search(path) and not _NEVER.search(path) and not is_fixture(path)):
            place, _, name = path.rpartition("/")
            is_beside = path in own and posixpath.dirname(place) in skills
            is_sure = path == lone or bool(_SURE.search(path) or (is_beside and EVALS_LIKE.search(name)))
            is_sure = is_sure or (place in skills and bool(re.match(r"(?i)eval\.|trigger", name)))
            if is_sure or (signs := _signs(tree, path, real, is_named=is_named(path))) > (not is_beside):
                is_ours = is_named(path) or any(path.startswith(f"{each}/") for each in skills) or "evals/" in path
                yield from _read(tree, EvalFile(path, real, is_sure), in_any_frame=is_sure or (is_ours and signs > 1))


def _is_near(path: str, skills: Collection[str]) -> bool:
    if not (_NEAR.search(path) or EVALS_LIKE.search(path) or "tests/" in path):
        return False
    inner = min(
        (path.removeprefix(f"{each}/") for each in skills if path.startswith(f"{each}/") or not each),
        key=len,
        default=None,
    )
    if inner is None:
        return bool(_NEAR.search(path))
    is_like = _NEAR.search(inner) or EVALS_LIKE.search(inner) or inner.startswith("tests/")
    return bool(is_like) and not _MATERIAL.match(inner)


def _signs(tree: Tree, path: str, real: str | None, *, is_named: bool) -> int:
    """Of cases: prompts, and something to grade them by."""
    if real is None or real not in tree or not (tree.root / real).is_file():
        return 0
    with (tree.root / real).open(encoding="utf-8", errors="replace") as stream:
        text = stream.read(SNIFFED_BYTES)
    signs = [_PROMPT.search(text), _GRADING.search(text)]
    keys = {key.lower() for pattern in (_PROMPT, _GRADING) for key in pattern.findall(text)}
    if keys == _OF_UNIT_TESTS and not (is_named or _NEAR.search(path) or EVALS_LIKE.search(path)):
        return 0
    is_of_another_runner = "eval" in path.lower() and _DECLINED.search(text)
    return 2 if _QUERIES.search(text) or is_of_another_runner else sum(map(bool, signs))


def _read(tree: Tree, file: EvalFile, *, in_any_frame: bool) -> Iterator[EvalFile]:
    try:
        if file.real is None:
            raise UserError("This link leads out of the repository", "Make it a plain file", file.path)
        path = tree.root / file.path
        document = located.load(path, file.path) if path.exists() else None
        if in_any_frame or sections(document) or declined(document):
            yield replace(file, document=document)
    except UserError as error:
        yield replace(file, problem=error.problem)
