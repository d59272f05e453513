"""Removes what a run has left in the engine. As a process of its own, it does so even after the runner is killed."""

import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import docker

TIMEOUT = 30
TRIES = 60


def sweep(api: Any, label: str) -> bool:
    """Returns whether it found anything."""
    ours = {"filters": {"label": label}}
    for container in (containers := api.containers(all=True, **ours)):
        _remove(api.remove_container, container, force=True, v=True)
    for network in (networks := api.networks(**ours)):
        _remove(api.remove_network, network["Id"])
    for volume in (volumes := api.volumes(**ours)["Volumes"] or ()):
        _remove(api.remove_volume, volume["Name"])
    for image in (images := api.images(**ours)):
        _remove(api.remove_image, image["Id"], force=True)
    return any((containers, networks, volumes, images))


def _remove(call: Callable[..., object], what: object, **options: bool) -> None:
    with suppress(docker.errors.APIError):  # it is going already
        call(what, **options)


class Sweeper:
    """A process that sweeps when its stdin ends."""

    def __init__(self, environ: Mapping[str, str], label: str) -> None:
        env = {name: value for name, value in environ.items() if name.startswith("DOCKER_") or name == "HOME"}
        streams: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__, label], env=env, start_new_session=True, **streams
        )

    def finish(self) -> None:
        """If the engine is in trouble, it goes on without us."""
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(b"ended", TIMEOUT)


def _main(label: str) -> None:
    if not sys.stdin.read():
        time.sleep(1)  # the runner was killed, and the engine may still be making something for it
    for _ in range(TRIES):
        with suppress(Exception):
            if not sweep(docker.from_env().api, label):
                return
        time.sleep(0.5)


if __name__ == "__main__":
    _main(sys.argv[1])
