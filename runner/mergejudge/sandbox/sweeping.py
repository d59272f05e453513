"""Removes what a stack consists of. As a process of its own, it does so even after the runner is killed."""

import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import docker


def sweep(api: Any, label: str) -> None:
    ours = {"filters": {"label": label}}
    for container in api.containers(all=True, **ours):
        _remove(api.remove_container, container, force=True, v=True)
    for network in api.networks(**ours):
        _remove(api.remove_network, network["Id"])
    for volume in api.volumes(**ours)["Volumes"] or ():
        _remove(api.remove_volume, volume["Name"])
    for image in api.images(**ours):
        _remove(api.remove_image, image["Id"], force=True)


def _remove(call: Callable[..., object], what: object, **options: bool) -> None:
    with suppress(docker.errors.APIError):  # it is going already
        call(what, **options)


def start_sweeper(environ: Mapping[str, str], label: str) -> "subprocess.Popen[bytes]":
    """It sweeps when its stdin ends."""
    env = {name: value for name, value in environ.items() if name.startswith("DOCKER_") or name == "HOME"}
    streams: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([sys.executable, "-P", __file__, label], env=env, start_new_session=True, **streams)


if __name__ == "__main__":
    sys.stdin.read()
    for _ in range(3):  # what was being made or removed at that moment holds up the rest
        sweep(docker.from_env().api, sys.argv[1])
