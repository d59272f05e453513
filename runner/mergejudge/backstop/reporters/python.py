"""The reporters of pytest and unittest.

Both are found through PYTHONPATH alone, so a command that drops or replaces it runs as it would without them.
"""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from mergejudge.backstop.reporters.base import PLUGINS, RESULTS, FinishedRun, Report, Reporter
from mergejudge.core.errors import NoResult
from mergejudge.results.test_result import TestResult

_SOURCES = Path(__file__).with_name("python_plugins")
_REPORT = TypeAdapter(Report)
# pytest loads the plugins of every package on its path. With -p, it would fail wherever it cannot import ours.
_PACKAGE = {
    "mergejudge_pytest-1.dist-info/METADATA": b"Metadata-Version: 2.1\nName: mergejudge-pytest\nVersion: 1\n",
    "mergejudge_pytest-1.dist-info/entry_points.txt": b"[pytest11]\nmergejudge = mergejudge_entry\n",
    "mergejudge_entry.py": b"import sys\nif sys.version_info >= (3, 7):\n    from mergejudge_pytest import *\n",
}


@dataclass
class PythonReporter(Reporter):
    runner: str
    own_files: Mapping[str, bytes]
    can_select: bool = True

    def files(self) -> Mapping[str, bytes]:
        files = {**_sources("mergejudge_recording.py", f"mergejudge_{self.runner}.py"), **self.own_files}
        return {f"python/{name}": content for name, content in files.items()}

    def prepare(self, only: Sequence[TestResult]) -> str:
        folder = f"${PLUGINS}/python"
        return f"""printf %s {shlex.quote(json.dumps([test.id for test in only]))} > "{folder}/only.json"
case ":${{PYTHONPATH:-}}:" in *":{folder}:"*) ;; *) export PYTHONPATH="{folder}${{PYTHONPATH:+:$PYTHONPATH}}" ;; esac
export MERGEJUDGE_PYTHON_RESULTS="$(printf '%s\\n' "${RESULTS}" "$(pwd -P)" "$TMPDIR" "$HOME")\""""

    def read(self, run: FinishedRun) -> Report:
        try:
            return Report.joined([_REPORT.validate_json(each) for each in run.files_under(self.runner).values()])
        except ValidationError:
            raise NoResult(f"{self.runner} stopped before it had reported its tests") from None


def _sources(*names: str) -> dict[str, bytes]:
    return {name: (_SOURCES / name).read_bytes() for name in names}


PYTEST = PythonReporter("pytest", _PACKAGE)
UNITTEST = PythonReporter("unittest", _sources("sitecustomize.py"))
