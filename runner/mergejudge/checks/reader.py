"""Reads eval-banana's check files, in any version of its format."""

import hashlib
import os
import posixpath
import re
import shlex
from pathlib import Path
from typing import Any

from mergejudge.checks.case import CheckCase
from mergejudge.core.assertions import Assertion
from mergejudge.core.documents import Table, is_blank, line_of, load, loss_in
from mergejudge.core.errors import NoResult, UserError
from mergejudge.core.text import encodable
from mergejudge.repo.tree import Tree, join
from mergejudge.repo.unfetched import refuse_submodules
from mergejudge.skills.index import SkillIndex

MAX_BYTES = 1_000_000
MAX_CHECKS = 5_000
_FILE = re.compile(r"\.ya?ml$", re.IGNORECASE)
_NOT_SEARCHED = re.compile(r"(^|/)(\.venv|venv|node_modules|dist|build)/(.*/)?eval_checks/")
_COMMON = {"schema_version", "id", "type", "description", "tags", "target_paths"}
_KEYS = {
    **{name: {"instructions", "model"} for name in ("harness_judge", "llm_judge")},
    "deterministic": {"script", "script_path"},
    "task_based": {"command", "working_directory", "env"},
}


def in_eval_checks(path: str) -> bool:
    return "/eval_checks/" in f"/{path}"


def check_files(index: SkillIndex, check_dir: str | None) -> list[str]:
    """The folder that --check-dir names is read even if git ignores it."""
    tree = index.tree
    if check_dir is None:
        found = [path for path in tree.files if in_eval_checks(path) and not _NOT_SEARCHED.search(path)]
        found = [path for path in found if not (index.in_evals(path) or tree.is_in_a_run_folder(path))]
    elif (folder := tree.real(check_dir)) is None:
        raise UserError(f"--check-dir {check_dir} lies outside the repository", "Name a folder inside it")
    else:
        paths = (Path(place, name) for place, _, names in os.walk(tree.root / folder) for name in names)
        found = sorted(path.relative_to(tree.root).as_posix() for path in paths)
    files = list(filter(_FILE.search, found))
    if len(files) > MAX_CHECKS:
        raise UserError(f"There are more than {MAX_CHECKS:,} checks", "Choose one folder with --check-dir")
    return files


def read_check(tree: Tree, file: str) -> CheckCase:
    content = _read(tree, file)
    fields = _load(tree, file)
    name = fields.get("id") if isinstance(fields.get("id"), str) else None
    case = CheckCase(id=encodable(f"check/{name or Path(file).stem}"), file=file, line=line_of(name) or 1)
    try:
        case = case.model_copy(update={"tags": _strings(fields, "tags")})
        assertion = Assertion(text=_text(fields, "description"), line=line_of(fields["description"]))
        case = case.model_copy(update={"assertions": [assertion], **_definition(tree, file, fields)})
    except NoResult as gap:
        case = case.model_copy(update={"gap": str(gap)})
    return case.model_copy(update={"digest": _digest(content, case)})


def _definition(tree: Tree, file: str, fields: dict[str, Any]) -> dict[str, Any]:
    """The case's fields that depend on the check's type."""
    kind = _text(fields, "type").lower().replace("-", "_")
    if kind not in _KEYS:
        raise NoResult(f"the type '{kind}' is not one of {', '.join(_KEYS)}")
    if fields.get("schema_version", "1") not in ("1", "1.0"):
        raise NoResult("only schema_version 1 is supported")
    if unknown := sorted(fields.keys() - _COMMON - _KEYS[kind]):
        raise NoResult(f"not supported in a {kind} check: {', '.join(map(repr, unknown))}")
    targets = [_inside(tree, path) for path in _strings(fields, "target_paths")]
    if kind == "task_based":
        command = _command(tree, fields)
        return {"targets": targets, "command": command, "prompt": command}
    if kind != "deterministic":
        if ignored := [path for path in targets if tree.ignored_in_source(path)]:
            raise NoResult(f"git ignores the target {ignored[0]}, so the judge cannot see it")
        return {"targets": targets, "prompt": _text(fields, "instructions")}
    if ("script" in fields) == ("script_path" in fields):
        raise NoResult("give exactly one of 'script' and 'script_path'")
    if "script" in fields:
        script = _text(fields, "script")
        return {"targets": targets, "script": script.encode(), "prompt": script}
    path = _inside(tree, join(posixpath.dirname(file), _text(fields, "script_path")))
    if not (tree.root / path).is_file():
        raise NoResult(f"the script {path} is missing")
    source = _read(tree, path)
    prompt = source.decode(errors="replace").replace("\r\n", "\n")
    return {"targets": targets, "script": source, "script_path": path, "prompt": prompt}


def _command(tree: Tree, fields: dict[str, Any]) -> str:
    env = fields.get("env", {})
    words = _strings(fields, "command")
    if not words or not isinstance(env, dict) or not all(isinstance(value, str) for value in env.values()):
        raise NoResult("a task_based check needs a 'command' list, and an 'env' of strings")
    folder = _inside(tree, _text(fields, "working_directory")) if "working_directory" in fields else ""
    variables = [f"{name}={value}" for name, value in env.items()]
    return encodable(f"cd {shlex.quote(f'./{folder}')} && {shlex.join(['env', '--', *variables, *words])}")


def _inside(tree: Tree, written: str) -> str:
    if (real := tree.real(written.replace("\\", "/"))) is None:
        raise NoResult(f"the path '{written}' leads out of the repository")
    refuse_submodules(tree.submodule_around(real))
    return real


def _text(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key)
    if not isinstance(value, str) or "\0" in value:
        raise NoResult(f"the check has no text under '{key}'")
    if loss := loss_in(value):
        raise NoResult(loss)
    return encodable(value.strip())


def _strings(fields: dict[str, Any], key: str) -> list[str]:
    value = fields.get(key, [])
    items = [each.strip() for each in value.split(",")] if isinstance(value, str) and key != "command" else value
    if not isinstance(items, list) or not all(isinstance(item, str) and "\0" not in item for item in items):
        raise NoResult(f"'{key}' is not a list of strings")
    return [encodable(item) for item in items if item]


def _read(tree: Tree, file: str) -> bytes:
    if tree.real(file) is None:
        raise UserError("This link leads out of the repository", "Replace it with a regular file", file)
    try:
        if (tree.root / file).stat().st_size > MAX_BYTES:
            raise UserError(f"This file is larger than {MAX_BYTES:,} bytes", "Shorten it", file)
        return (tree.root / file).read_bytes()
    except OSError as error:
        raise UserError(f"This file cannot be read ({error.strerror})", "Fix or remove it", file) from None


def _load(tree: Tree, file: str) -> dict[str, Any]:
    document = load(tree.root / file, file)
    if not isinstance(document, Table):
        fix = "Write one mapping with id, type, description and instructions"
        raise UserError("This file is not a check", fix, file, 1)
    return {key: value for key, value in document.plain().items() if not is_blank(value)}


def _digest(definition: bytes, check: CheckCase) -> str:
    """The same hash that eval-banana puts in its reports."""
    parts = [(b"definition.yaml", definition)]
    if check.script_path and check.script is not None:
        parts.append((b"referenced-script", check.script))
    framed = b"".join(len(piece).to_bytes(8) + piece for part in parts for piece in part)
    return "sha256:" + hashlib.sha256(b"eval-banana/check-definition-sha256/v1\0" + framed).hexdigest()
