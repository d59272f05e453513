"""A pytest plugin that records every test, and can leave out all but some. It runs in the user's Python."""

from __future__ import annotations

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import pytest
from mergejudge_recording import Recording

_IN_SUMMARY = ("passed", "failed", "error", "skipped", "xfailed", "xpassed")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> None:
    recording = Recording.claim("pytest")
    if recording:
        early_config.add_cleanup(recording.release)
        early_config.pluginmanager.register(Recorder(early_config, recording))


def pytest_configure(config: Any) -> None:
    """A worker of pytest-xdist only selects. Its controller records."""
    settings = getattr(config, "workerinput", {}).get("mergejudge")
    if settings:
        config.pluginmanager.register(Selector(config, Recording("pytest", settings)))


class Selector:
    def __init__(self, config: Any, recording: Recording) -> None:
        self._config = config
        self._recording = recording
        self._identify = lru_cache(maxsize=None)(self._work_out_identity)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        self._recording.hide()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Any:
        yield
        if self._recording.is_selective:
            items[:] = [item for item in items if self._recording.wants(self._identify(item.nodeid)[0], "::")]

    def _work_out_identity(self, nodeid: str) -> tuple[str, str, str | None]:
        """The id, name and file. pytest's own id starts at its root folder, which need not be the repository's."""
        path, separator, rest = nodeid.partition("::")
        root = getattr(self._config, "rootpath", None) or self._config.rootdir
        file = self._recording.in_repository(str(Path(str(root), path)))
        name = rest.partition("[")[0].rpartition("::")[2] or path
        return self._recording.stable(f"{file or path}{separator}{rest}"), name, file


class Recorder(Selector):
    def __init__(self, config: Any, recording: Recording) -> None:
        super().__init__(config, recording)
        self._process = os.getpid()
        self._failures = 0
        self._was_cut_short = False

    def pytest_sessionstart(self) -> None:
        self._recording.start()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["mergejudge"] = self._recording.settings

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._recording.note(*self._identify(report.nodeid), report.outcome, 0, _message(report))
        self._was_cut_short |= report.failed

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._identify(nodeid)  # before a fixture can replace the functions that this needs

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._recording.note(*self._identify(report.nodeid), _event(report), _seconds(report), _message(report))
        self._failures += report.failed
        self._was_cut_short |= report.when not in ("setup", "call", "teardown")  # a worker crashed

    @pytest.hookimpl(hookwrapper=True)
    def pytest_sessionfinish(self, session: Any) -> Any:
        yield
        if os.getpid() != self._process:  # a test has forked
            return
        if self._recording.is_selective and session.exitstatus == 5:  # the wanted tests may be a later command's
            session.exitstatus = 0
        has_stopped = self._was_cut_short or session.shouldstop or session.shouldfail or session.exitstatus > 1
        has_all = len(self._recording.finished()) >= session.testscollected
        # pytest-cov adds a failure of its own when the coverage is too low.
        only_tests_failed = session.testsfailed <= self._failures
        stats = getattr(self._config.pluginmanager.get_plugin("terminalreporter"), "stats", {})
        in_summary = sum(len(stats.get(category, ())) for category in _IN_SUMMARY)
        self._recording.save(not has_stopped and has_all and only_tests_failed, in_summary)


def _event(report: Any) -> str:
    if report.outcome not in ("passed", "failed", "skipped"):
        return "retried"
    if not report.passed:
        return str(report.outcome)
    if _is_subtest(report):
        return "subtest passed"
    return "passed" if report.when == "call" else "timed"


def _is_subtest(report: Any) -> bool:
    return type(report).__name__.lower() == "subtestreport"


def _seconds(report: Any) -> float:
    return 0 if _is_subtest(report) else getattr(report, "duration", 0)


def _message(report: Any) -> str:
    if report.skipped and isinstance(report.longrepr, (tuple, list)):
        return str(report.longrepr[-1])
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message if crash else report.longrepr or "")
