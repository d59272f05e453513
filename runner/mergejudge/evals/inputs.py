"""The files that a case starts with: from the repository, or written in the case itself."""

import atexit
import hashlib
import posixpath
import unicodedata
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from mergejudge.core.documents import Table, is_blank, truth
from mergejudge.core.errors import NoResult
from mergejudge.core.inputs import Input
from mergejudge.core.scratch import scratch_folder
from mergejudge.evals.typed_checks import workspace_path
from mergejudge.repo.tree import join
from mergejudge.repo.unfetched import refuse_submodules
from mergejudge.skills.eval_dialects import INPUTS
from mergejudge.skills.index import SkillIndex, check_size


@dataclass(frozen=True)
class Wanted:
    source: str | None = None  # None, with no content: all that lies beside the eval file
    place: str | None = None  # in the workspace, where that is not as the source is written
    content: str | None = None


def wanted_by(entry: Table) -> list[Wanted]:
    """Raises NoResult."""
    setup = entry.get("setup")
    fields = setup.plain() if isinstance(setup, Table) else {"": setup}
    if any(not is_blank(value) for key, value in fields.items() if key not in ("files", "copy_test_files")):
        raise NoResult("the case needs its 'setup', of which only files are supported")
    values = [*(entry.get(key) for key in INPUTS), fields.get("files")]
    items = (each for value in values for each in _items(value) if not is_blank(each))
    return [*[Wanted(place="")] * bool(truth(fields.get("copy_test_files"))), *map(_wanted, items)]


def find_inputs(index: SkillIndex, folder: str | None, file: str, wanted: list[Wanted]) -> list[Input]:
    """`folder` is the skill's, and `file` the eval file. Raises NoResult."""
    inputs = {found.path: found for each in wanted for found in _find(index, folder, file, each)}
    if clash := next((str(up) for path in inputs for up in PurePosixPath(path).parents if str(up) in inputs), None):
        raise NoResult(f"the input '{clash}' is both a file and a folder")
    check_size([found.source for found in inputs.values()], "the inputs")
    return list(inputs.values())


def _items(value: Any) -> list[Any]:
    if isinstance(value, Table) and "path" not in value.plain():  # path -> content
        return [{"path": path, "content": content or ""} for path, content in value.items()]
    return value if isinstance(value, list) else [value]


def _wanted(item: Any) -> Wanted:
    if isinstance(item, str):
        return Wanted(item.strip())
    fields = item.plain() if isinstance(item, Table) else item if isinstance(item, dict) else {}
    path, source, content = (fields.get(key) for key in ("path", "source", "content"))
    if not isinstance(path, str) or not all(isinstance(each, str | None) for each in (source, content)):
        raise NoResult("an input must be a path, or have a 'path' and a 'content' or a 'source'")
    if "content" in fields:
        return Wanted(place=workspace_path(path), content=content or "")
    return Wanted(source, workspace_path(path)) if source else Wanted(path.strip())


def _find(index: SkillIndex, folder: str | None, file: str, wanted: Wanted) -> list[Input]:
    if wanted.content is not None:
        return [Input(path=wanted.place or "", source=_stored(wanted.content))]
    tree, beside, entry = index.tree, posixpath.dirname(file), wanted.source or "."
    written, above = entry.replace("\\", "/"), [posixpath.dirname(beside)] * beside.endswith("evals")
    homes = [beside] if folder is None else [folder, beside, join(folder, "evals")]
    homes = [*homes, *above, "", join(beside, "fixtures")] if wanted.source else [beside]
    # One system saves an accented name in another form than it was typed in.
    forms = dict.fromkeys([written, *(unicodedata.normalize(form, written) for form in ("NFC", "NFD"))])
    paths = [posixpath.join(home, form) for home in homes for form in forms]
    inside = [path for path in paths if tree.real(path) is not None]
    chosen = next((path for path in inside if tree.under(path) or tree.submodules_at(path)), None)
    refuse_submodules(tree.submodules_at(chosen) if chosen is not None else [])
    if chosen is None or not (files := tree.under(chosen)):
        where = "is missing, or git ignores it" if len(inside) == len(paths) else "leads out of the repository"
        raise NoResult(f"the input '{entry}' {where}")
    parts = PurePosixPath(posixpath.normpath(written)).parts
    place = "/".join(part for part in parts if part not in ("..", "/")) if wanted.place is None else wanted.place
    inputs = []
    for name, real in files:
        if real is None:
            raise NoResult(f"the input '{join(entry, name)}' leads out of the repository")
        is_named = not name and not index.is_withheld(real) and real != tree.real(file)
        if is_named or not index.holds_assertions(real):
            own = index.is_part_of_a_skill(real) and (beside == folder or not real.startswith(f"{beside}/"))
            inputs.append(Input(path=join(place, name), source=tree.root / real, origin=real, from_skill=own))
    if not inputs:
        cause = "would show the agent its assertions" if wanted.source else "is missing: nothing lies beside the file"
        raise NoResult(f"the input '{entry}' {cause}")
    return inputs


def _stored(content: str) -> Path:
    file = _store() / hashlib.sha256(content.encode()).hexdigest()
    file.write_bytes(content.encode())
    return file


@cache
def _store() -> Path:
    atexit.register((until_exit := ExitStack()).close)
    return until_exit.enter_context(scratch_folder("inputs"))
