"""Tells the files that belong to the tests from those that they test."""

import posixpath
import re
from functools import cache

from mergejudge.backstop.proof.languages import is_code
from mergejudge.cases.snapshot import Snapshot
from mergejudge.repo.declared.files import declared_in, is_test_file

_TEST_FOLDER = re.compile(
    r"(^|/)(([^/]*\.)?tests?|__(tests|mocks|snapshots|fixtures)__|test[_-]?(data|utils|helpers|support)|fixtures|e2e"
    r"|cypress|golden|expected|snapshots|src/\w+Test)/|^spec/",
    re.IGNORECASE,
)
_EXPECTED = re.compile(r"(^|[/._-])(expected|golden|approved)([._-][^/]*)?$|\.(snap|snapshot|ambr|feature)$", re.I)
# A runner loads these by itself.
SETTINGS = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|\.mocharc\.\w+|(jest|vitest|ava)\.(config|setup)\.\w+|setup-?[tT]ests\.\w+"
    r"|test[.-]setup\.\w+|\.rspec|(spec|rails)_helper\.rb|phpunit\.xml.*|__mocks__/.*)$"
)
_HELPER = re.compile(r"(^|/)(test[_-]?(utils?|helpers?|support)\.\w+|tests\.rs|\w+_tests?\.rs|\w+_test\.go)$", re.I)
_CHECKS_OR_MOCKS = re.compile(
    r"^(import|from) (pytest|unittest|mock)\b|(from |require\()['\"]((node:)?(assert|test)|chai|sinon|vitest|@jest)\b"
    r"|^def _?(assert|check|expect|verify)\w*\(.*\n(?:[ \t].*\n)*?\s+assert ",
    re.MULTILINE,
)
_DATA = re.compile(r"\.(jsonl?|ya?ml|csv|tsv|txt|out|xml)$")


def is_named_for_tests(snapshot: Snapshot, path: str) -> bool:
    """A file such as testimonials.py has a test's name, but declares no tests."""
    if is_test_file(path) and not path.endswith(".rs") and declared_in(snapshot.tree, path) != []:
        return True
    # A skill that is called e2e is not a test folder.
    skill = next((f"{folder}/" for folder in snapshot.skills.folders if path.startswith(f"{folder}/")), "")
    is_expected = _EXPECTED.search(path) and not is_code(path)
    return bool(
        _TEST_FOLDER.search(path.removeprefix(skill)) or is_expected or SETTINGS.search(path) or _HELPER.search(path)
    )


@cache
def files_of_tests(snapshot: Snapshot) -> frozenset[str]:
    """By their names alone."""
    return frozenset(path for path in own_files(snapshot) if is_named_for_tests(snapshot, path))


@cache
def own_files(snapshot: Snapshot) -> frozenset[str]:
    """Without the skills' evals and the committed run folders."""
    tree = snapshot.tree
    return frozenset(
        path for path in tree.files if not (snapshot.skills.in_evals(path) or tree.is_in_a_run_folder(path))
    )


def is_a_loose_helper(snapshot: Snapshot, path: str) -> bool:
    """A module with an ordinary name that is in no package, checks or mocks things, and is used only by tests."""
    tree = snapshot.tree
    is_in_a_package = posixpath.join(posixpath.dirname(path), "__init__.py") in tree
    folders = {posixpath.dirname(each) for each in files_of_tests(snapshot)}
    return (
        posixpath.dirname(path) in folders
        and not is_in_a_package
        and bool(_CHECKS_OR_MOCKS.search(tree.text(path)))
        and bool(re.search(r"help|util|support|common|fake|mock|stub|fixture|factor|assert|check", stem_of(path), re.I))
        and _is_named_only_by_tests(snapshot, path, stem_of(path))
    )


def is_loose_data(snapshot: Snapshot, path: str) -> bool:
    return bool(_DATA.search(path)) and _is_named_only_by_tests(snapshot, path, posixpath.basename(path))


def stem_of(path: str) -> str:
    """The word by which other files refer to it."""
    folder, name = posixpath.split(path)
    stem = name.lstrip(".").partition(".")[0]
    return posixpath.basename(folder) or stem if stem in ("__init__", "index", "mod") else stem


def _is_named_only_by_tests(snapshot: Snapshot, path: str, name: str) -> bool:
    users = {each for each, text in _code_of(snapshot).items() if name in text and each != path}
    return bool(users) and users <= files_of_tests(snapshot)


@cache
def _code_of(snapshot: Snapshot) -> dict[str, str]:
    return {path: snapshot.tree.text(path) for path in own_files(snapshot) if is_code(path)}
