"""Writes down one run of pytest or unittest. It runs in the user's Python, which may be as old as 3.7."""

from __future__ import annotations

import json
import os
import re
import sys
import time
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent
_SETTINGS = "MERGEJUDGE_PYTHON_RESULTS"
_MAX_MESSAGE = 4_000


class Recording:
    """While it is open, a runner that a test starts is not recorded."""

    def __init__(self, runner: str, settings: str) -> None:
        self.settings = settings
        results, workspace, temporary, home = settings.split("\n")
        self._workspace = Path(workspace)
        self._varying = {
            re.escape(workspace): ".",
            re.escape(home): "~",
            re.escape(temporary) + r"(/tmp[\w.]{8,})?": "TMP",
        }
        self._file = Path(results, runner, f"{time.time_ns()}-{os.getpid()}.json")
        self._tests: list[dict[str, Any]] = []
        self._latest: dict[str, dict[str, Any]] = {}  # by id
        self._only = set(json.loads((_FOLDER / "only.json").read_text()))
        self._python_path: str | None = None

    @classmethod
    def claim(cls, runner: str) -> Recording | None:
        """None in a runner that a test started, and in one that runs as a user who may not write the results."""
        settings = os.environ.pop(_SETTINGS, "")
        return cls(runner, settings) if os.access(settings.partition("\n")[0], os.W_OK) else None

    @property
    def is_selective(self) -> bool:
        return bool(self._only)

    def start(self) -> None:
        """The file stays empty if the process dies."""
        self._file.parent.mkdir(exist_ok=True)
        self._file.touch()

    def hide(self) -> None:
        """Gives the tests the import path that they would have had without us."""
        sys.path[:] = [path for path in sys.path if path != str(_FOLDER)]
        self._python_path = os.environ.pop("PYTHONPATH", None)
        others = [path for path in (self._python_path or "").split(os.pathsep) if path != str(_FOLDER)]
        if self._python_path and others:
            os.environ["PYTHONPATH"] = os.pathsep.join(others)

    def release(self) -> None:
        """The same process may start another run."""
        os.environ[_SETTINGS] = self.settings
        if str(_FOLDER) not in sys.path:
            sys.path.append(str(_FOLDER))
        if self._python_path:
            os.environ["PYTHONPATH"] = self._python_path

    def stable(self, id_: str) -> str:
        """Parameters may hold paths that differ in every sandbox."""
        for pattern, stand_in in self._varying.items():
            id_ = re.sub(pattern, stand_in, id_) if len(pattern) > 1 else id_
        return id_

    def in_repository(self, path: str) -> str | None:
        relative = os.path.relpath(path, self._workspace)
        return None if relative.startswith("..") else relative

    def wants(self, id_: str, separator: str) -> bool:
        """A file or class that failed as a whole stands for its tests."""
        parts = id_.split(separator)
        return any(separator.join(parts[: end + 1]) in self._only for end in range(len(parts)))

    def forget(self, id_: str) -> None:
        """What is noted under this id from now on is about another test."""
        self._latest.pop(id_, None)

    def note(self, id_: str, name: str, file: str | None, event: str, seconds: float = 0, message: str = "") -> None:
        """The event is passed, failed, skipped, retried, subtest passed, or timed if it tells nothing else."""
        if id_ not in self._latest:
            self._latest[id_] = {"id": id_, "name": name, "file": file, "seconds": 0, "message": "", "events": []}
            self._tests.append(self._latest[id_])
        test = self._latest[id_]
        test["seconds"] += seconds
        if message:
            joined = f"{test['message']}\n{message}".strip()[-_MAX_MESSAGE:]
            test["message"] = joined.encode(errors="replace").decode()
        test["events"].append(event)

    def finished(self) -> list[dict[str, Any]]:
        tests = []
        for noted in self._tests:
            test = dict(noted)
            events = test.pop("events")
            for key in ("id", "name"):  # either may come from a file name that is not UTF-8
                test[key] = test[key].encode(errors="replace").decode()
            tests.append({**test, "outcome": _outcome(events), "was_retried": "retried" in events})
        return [test for test in tests if test["outcome"]]

    def save(self, ran_every_test: bool, in_summary: int) -> None:
        tests = self.finished()
        report = {"tests": tests, "ran_every_test": ran_every_test, "extra_in_summary": max(0, in_summary - len(tests))}
        if self._file.exists():  # a test may have emptied the temporary folder
            self._file.write_text(json.dumps(report))


def _outcome(events: list[str]) -> str | None:
    """None for a test that was interrupted."""
    if "failed" in events:
        return "failed"
    if "skipped" in events:
        return "passed" if "subtest passed" in events else "skipped"
    if "passed" in events:
        return "passed"
    return "failed" if "retried" in events else None
