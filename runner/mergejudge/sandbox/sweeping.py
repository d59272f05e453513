"""Removes what a stack consists of. As a process of its own, it does so even after the runner is killed."""

import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import docker


def sweep(api: Any, label: str) -> None:
    ours = {"filters": {"label": label}}
    for find, remove in (
        (lambda: api.containers(all=True, **ours), lambda each: api.remove_container(each, force=True, v=True)),
        (lambda: api.networks(**ours), lambda each: api.remove_network(each["Id"])),
        (lambda: api.volumes(**ours)["Volumes"] or (), lambda each: api.remove_volume(each["Name"])),
        (lambda: api.images(**ours), lambda each: api.remove_image(each["Id"], force=True)),
    ):
        for each in find():
            with suppress(docker.errors.APIError):  # it is going already
                remove(each)


def start_sweeper(environ: Mapping[str, str], label: str) -> "subprocess.Popen[bytes]":
    """It sweeps when its stdin ends."""
    env = {name: value for name, value in environ.items() if name.startswith("DOCKER_") or name == "HOME"}
    streams: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([sys.executable, "-P", __file__, label], env=env, start_new_session=True, **streams)


if __name__ == "__main__":
    sys.stdin.read()
    for _ in range(3):  # what was being made or removed at that moment holds up the rest
        sweep(docker.from_env().api, sys.argv[1])
