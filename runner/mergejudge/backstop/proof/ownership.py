"""Tells the files that belong to the tests from those that they test."""

import posixpath
import re
from collections import defaultdict
from functools import cache

from mergejudge.backstop.lock_files import is_lock_file
from mergejudge.backstop.proof.languages import is_code
from mergejudge.cases.snapshot import Snapshot
from mergejudge.repo.declared.files import declared_in, is_test_file

_TEST_FOLDER = re.compile(
    r"(^|/)(([^/]*\.)?tests?|__(tests|mocks|snapshots|fixtures)__|test[_-]?(data|utils|helpers|support)|cypress"
    r"|src/\w+Test)/|^spec/",
    re.IGNORECASE,
)
# A product may have a folder of such a name too.
_LIKELY_TEST_FOLDER = re.compile(r"(^|/)(fixtures|e2e|golden|expected|snapshots)/", re.IGNORECASE)
_EXPECTED = re.compile(r"(^|[/._-])(expected|golden|approved)([._-][^/]*)?$|\.(snap|snapshot|ambr|feature)$", re.I)
# A runner loads these by itself.
SETTINGS = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|\.mocharc\.\w+|(jest|vitest|ava)\.(config|setup)\.\w+"
    r"|setup-?[tT]ests\.\w+|test[.-]setup\.\w+|\.rspec|(spec|rails)_helper\.rb|phpunit\.xml.*|__mocks__/.*)$"
)
_HELPER = re.compile(r"(^|/)(test[_-]?(utils?|helpers?|support)\.\w+|tests\.rs|\w+_tests?\.rs|\w+_test\.go)$", re.I)
_LIKELY_HELPER = re.compile(
    r"(^|/)(support|testing|mocks|fakes)/"
    r"|(fixture|mock|stub|fake|expected|golden|testing|factories|\.cases|test.?(data|cases))[^/]*$",
    re.IGNORECASE,
)
_CHECKS_OR_MOCKS = re.compile(
    r"^(import|from) (pytest|unittest|mock)\b|(from |require\()['\"](node:test|chai|sinon|vitest|@jest)\b"
    r"|\b(def|function|const) _?(assert|expect)[_A-Z]|^def _?(check|verify)\w*\(.*\n(?:[ \t].*\n)*?[ \t]+assert ",
    re.MULTILINE,
)
_IMPORTED = re.compile(
    r"""(?:\bfrom|\bimport|\brequire) ?\(?['"]([^'"\n]+)['"]"""
    r"""|^[ \t]*((?:from [\w.]+ )?import (?:\([^)]*\)|[\w., ]+$))""",
    re.MULTILINE,
)
_DATA = re.compile(r"\.(jsonl?|ya?ml|csv|tsv|txt|out|log|xml|html?|svg|sql|png|pdf|bin|dat)$")


def is_named_for_tests(snapshot: Snapshot, path: str) -> bool:
    return _is_surely_for_tests(snapshot, path) or bool(_LIKELY_TEST_FOLDER.search(_outside_skills(snapshot, path)))


@cache
def files_of_tests(snapshot: Snapshot) -> frozenset[str]:
    """By their names, and by which files import them."""
    named = {path for path in own_files(snapshot) if is_named_for_tests(snapshot, path)}
    unsure = (path for path in named if is_code(path) and not _is_surely_for_tests(snapshot, path))
    named -= {path for path in unsure if _importers(snapshot, path) - named}
    tested = {re.sub(r"^test_|[._-](test|spec)$", "", _module_of(path)) for path in named}
    others = (path for path in own_files(snapshot) - named if is_code(path) and _module_of(path) not in tested)
    helpers = {
        path for path in others if _LIKELY_HELPER.search(path) or _CHECKS_OR_MOCKS.search(_code_of(snapshot)[path])
    }
    users = {path: _importers(snapshot, path) for path in helpers}
    return frozenset(named | {path for path in helpers if users[path] & named and users[path] <= named | helpers})


@cache
def own_files(snapshot: Snapshot) -> frozenset[str]:
    """Without the skills' evals and the committed run folders."""
    tree = snapshot.tree
    return frozenset(
        path for path in tree.files if not (snapshot.skills.in_evals(path) or tree.is_in_a_run_folder(path))
    )


def is_loose_data(snapshot: Snapshot, path: str) -> bool:
    """Whether only tests name the file, or the folder of data files that it is in."""
    if not _DATA.search(path) or is_lock_file(path):
        return False
    code = _code_of(snapshot)
    folder, name = posixpath.split(path)
    users = {each for each, text in code.items() if name in text}
    if users and folder and all(posixpath.dirname(each) != folder for each in code):
        users |= {each for each, text in code.items() if posixpath.basename(folder) in text}
    return bool(users) and users <= files_of_tests(snapshot)


def stem_of(path: str) -> str:
    """The word by which other files refer to it."""
    return _module_of(path).lstrip(".").partition(".")[0]


def _module_of(path: str) -> str:
    folder, name = posixpath.split(path)
    module = posixpath.splitext(name)[0]
    return posixpath.basename(folder) or module if module in ("__init__", "index", "mod") else module


def _is_surely_for_tests(snapshot: Snapshot, path: str) -> bool:
    """A file such as testimonials.py has a test's name, but declares no tests."""
    is_expected = _EXPECTED.search(path) and not is_code(path)
    if (
        _TEST_FOLDER.search(_outside_skills(snapshot, path))
        or is_expected
        or SETTINGS.search(path)
        or _HELPER.search(path)
    ):
        return True
    return is_test_file(path) and not path.endswith(".rs") and declared_in(snapshot.tree, path) != []


def _outside_skills(snapshot: Snapshot, path: str) -> str:
    """A skill that is called e2e is not a test folder."""
    skill = next((f"{folder}/" for folder in snapshot.skills.folders if path.startswith(f"{folder}/")), "")
    return path.removeprefix(skill)


def _importers(snapshot: Snapshot, path: str) -> set[str]:
    """Also those of a folder such as fixtures/ around it, whose files may import each other."""
    folders = [found[2] for found in _LIKELY_TEST_FOLDER.finditer(path)]
    by_module = _importers_by_module(snapshot)
    return {user for name in folders or [_module_of(path)] for user in by_module.get(name, ())} - {path}


@cache
def _importers_by_module(snapshot: Snapshot) -> dict[str, set[str]]:
    found = defaultdict(set)
    for path, text in _code_of(snapshot).items():
        for script, python in _IMPORTED.findall(text):
            for module in [*re.sub(r"\.[cm]?[jt]sx?$", "", script).split("/"), *re.findall(r"\w+", python)]:
                found[module].add(path)
    return found


@cache
def _code_of(snapshot: Snapshot) -> dict[str, str]:
    return {path: snapshot.tree.text(path) for path in own_files(snapshot) if is_code(path)}
