"""Runs the command line in a fork that has it imported already, which saves a second a test."""

import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path

from tests.fakes.clock import skip_waits

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.preloaded"])


def launch(args, env, cwd, timeout, prepare=skip_waits):
    """Returns the exit code, stdout and stderr. `prepare` is called in the fork."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _forks.Process(target=_main, args=(args, env, cwd, streams, prepare))
        process.start()
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise TimeoutError(f"mergejudge {args} hangs")
        return process.exitcode, *(stream.read_text(encoding="utf-8") for stream in streams)


def _main(args, env, cwd, streams, prepare):
    assert "tests.preloaded" in sys.modules, "the server that forks could not import it"
    for number, stream in enumerate(streams, 1):
        os.dup2(os.open(stream, os.O_WRONLY | os.O_CREAT), number)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    sys.argv = ["mergejudge", *args]
    prepare()
    runpy.run_module("mergejudge", run_name="__main__")
