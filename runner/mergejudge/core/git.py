"""Runs git without hooks or prompts, also in a checkout that belongs to another user."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

TIMEOUT = 600
# For repositories that we create: ignores the machine's filters, hooks and credential helpers.
NO_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
# Other GIT_ variables are dropped. Inside a git hook, they would point our commands at the caller's repository.
_INHERITED = re.compile(r"(?!GIT_)|GIT_(SSL_|SSH|ASKPASS|EXEC_PATH|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|ALTERNATE_OBJECT_)")
_SETTINGS = ("safe.directory=*", "core.fsmonitor=false", f"core.hooksPath={os.devnull}", "maintenance.auto=false")


class GitError(Exception):
    pass


def git(folder: Path, *args: str, env: Mapping[str, str] | None = None, max_exit_code: int = 0) -> str:
    return os.fsdecode(git_bytes(folder, *args, env=env, max_exit_code=max_exit_code)).removesuffix("\n")


def git_bytes(folder: Path, *args: str, env: Mapping[str, str] | None = None, max_exit_code: int = 0) -> bytes:
    command = ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), "-C", str(folder), *args]
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.match(name)}
    env = {**inherited, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **(env or {})}
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, env=env, timeout=TIMEOUT)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitError(str(error)) from None
    if not 0 <= done.returncode <= max_exit_code:
        raise GitError(done.stderr.decode(errors="replace").strip())
    return done.stdout


def ask_git(folder: Path, *args: str) -> str | None:
    """Returns None if the command fails or git is not installed."""
    try:
        return git(folder, *args)
    except GitError:
        return None


def commit_of(folder: Path, ref: str = "HEAD") -> str | None:
    return ask_git(folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")


def parents_of(folder: Path, commit: str = "HEAD") -> list[str]:
    """Reads the commit object, because other commands show no parents at the edge of a shallow clone."""
    header = (ask_git(folder, "cat-file", "commit", commit) or "").partition("\n\n")[0]
    return [line.removeprefix("parent ") for line in header.split("\n") if line.startswith("parent ")]


def prefix_of(folder: Path) -> str:
    """The folder's path in its repository: empty, or ending in a slash."""
    return ask_git(folder, "rev-parse", "--show-prefix") or ""
