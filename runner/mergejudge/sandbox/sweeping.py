"""Removes a run's containers, networks, volumes and images. A separate process does so even if the runner is killed."""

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
    """Removes everything with the label, and returns whether there was anything."""
    ours = {"filters": {"label": label}}
    containers = api.containers(all=True, **ours)
    for container in containers:
        _remove(api.remove_container, container, force=True, v=True)
    networks = api.networks(**ours)
    for network in networks:
        _remove(api.remove_network, network["Id"])
    volumes = api.volumes(**ours)["Volumes"] or ()
    for volume in volumes:
        _remove(api.remove_volume, volume["Name"])
    images = api.images(**ours)
    for image in images:
        _remove(api.remove_image, image["Id"], force=True)
    return any((containers, networks, volumes, images))


def _remove(call: Callable[..., object], what: object, **options: bool) -> None:
    with suppress(docker.errors.APIError):  # it is already being removed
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
        """Starts the sweep and waits for it. If the engine is slow, the sweep continues after the runner exits."""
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
