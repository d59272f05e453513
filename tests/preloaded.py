"""Imported once by the server that tests fork from. It does what every run would otherwise do first."""

import asyncio
import gc
import io
import os
import pkgutil
import signal
import tempfile
from contextlib import redirect_stdout, suppress
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from unittest import mock

import mergejudge
from mergejudge.agents.base import prompt as agents_prompt
from mergejudge.cli.app import main
from mergejudge.core.values import Value
from mergejudge.judge.voter import prompt as judges_prompt
from mergejudge.report import html, markdown
from tests.fakes.models import FakeModels
from tests.support import Repo, case, clean_env

LIBRARIES = ("anyio._backends._asyncio", "docker", "github", "httpcore2", "junitparser", "openpyxl", "psutil", "pytest")
PROGRAMS = ("__main__", "browser", "restore_checkout")  # they run when they are imported, or elsewhere


def _subclasses(cls):
    return [each for child in cls.__subclasses__() for each in (child, *_subclasses(child))]


def _compile(templates, package, folder, suffix=""):
    for file in files(package).joinpath(folder).iterdir():
        if file.name.endswith(".j2"):
            templates.get_template(file.name.removesuffix(suffix))


def _run_once():
    """Fills the caches of patterns, prices and SDKs, with both providers. Nothing of the run itself may be left."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    with tempfile.TemporaryDirectory() as folder, FakeModels() as models:
        repo = Repo(Path(folder, "repo"))
        repo.skill(case("Says hello"), case("Says goodbye", id=2))
        repo.check("It says warmly")
        repo.backstop("true")
        flags = ["--base", repo.commit(), "--all", "--sandbox", "local", "--no-repair", "--out", f"{folder}/run"]
        env = clean_env(Path(folder)) | models.env("anthropic", "openai")
        with (
            mock.patch.dict(os.environ, env, clear=True),
            mock.patch("sys.argv", ["mergejudge", "run", str(repo.path), *flags]),
            redirect_stdout(io.StringIO()),
            suppress(SystemExit),
        ):
            main()
    for number, handler in handlers.items():
        signal.signal(number, handler)
    asyncio.set_event_loop_policy(None)
    tempfile.tempdir = None
    gc.collect()


own = [module.name for module in pkgutil.walk_packages(mergejudge.__path__, "mergejudge.")]
for name in (*LIBRARIES, *(name for name in own if not name.endswith(PROGRAMS))):
    import_module(name)
for model in _subclasses(Value):
    model.model_rebuild()

_compile(markdown._templates(), "mergejudge.report", "templates")
_compile(html.templates(), "mergejudge.report", "page")
_compile(agents_prompt._templates, "mergejudge.agents", "prompts", ".j2")
_compile(judges_prompt._templates, "mergejudge.judge", "prompts", ".j2")

_run_once()
gc.freeze()  # or each fork's collector would copy all of this
