"""Saves a container as an image, which stays in the engine, and as an archive, which can go to another engine."""

import hashlib
import shutil
import tarfile
import tempfile
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import IO, Any

import docker

from mergejudge.sandbox.archive import as_stream
from mergejudge.sandbox.base import SAVED_SECONDS, NotRestored, Saved

SAVED_LABEL = "mergejudge.saved"
MAX_IMAGES = 20


def save_container(api: Any, container: str, volume: str, run_labels: Mapping[str, str], archive: IO[bytes]) -> str:
    """Returns the image's id. A commit leaves volumes out, so the volume's files are added in a second one."""
    settings = {"Labels": {**dict.fromkeys(run_labels, ""), SAVED_LABEL: ""}}  # the image outlasts the run
    base = api.inspect_image(api.inspect_container(container)["Image"])
    without_volume = api.commit(container, conf=settings)["Id"]
    copy = api.create_container(without_volume, labels=run_labels, use_config_proxy=False)["Id"]
    try:
        with closing(api.get_archive(container, volume)[0]) as files:
            api.put_archive(copy, "/", files)
        image = str(api.commit(copy, conf=settings)["Id"])
    finally:
        api.remove_container(copy, force=True, v=True)
    _export(api, image, base["RootFS"]["Layers"], archive)
    _remove_old_images(api)
    return image


def restore_image(api: Any, saved: Saved) -> str:
    """Loads the image, unless the engine has it. Its base image must be there. Raises NotRestored."""
    with suppress(docker.errors.ImageNotFound):
        return str(api.inspect_image(saved.name)["Id"])
    with tempfile.TemporaryFile() as archive, suppress(docker.errors.APIError):
        if saved.copy_archive(archive):
            archive.seek(0)
            list(api.load_image(archive))
            return str(api.inspect_image(saved.name)["Id"])
    raise NotRestored("the saved image is gone")


def _export(api: Any, image: str, base_layers: list[str], archive: IO[bytes]) -> None:
    """Leaves out the base image's layers, since an engine does not load a layer that it has already."""
    with (
        tarfile.open(fileobj=as_stream(api.get_image(image)), mode="r|") as whole,
        tarfile.open(fileobj=archive, mode="w|") as part,
    ):
        for entry in whole:
            with tempfile.TemporaryFile() as content:
                if entry.isfile() and (source := whole.extractfile(entry)):
                    shutil.copyfileobj(source, content)
                content.seek(0)
                if f"sha256:{hashlib.file_digest(content, 'sha256').hexdigest()}" not in base_layers:
                    content.seek(0)
                    part.addfile(entry, content)


def _remove_old_images(api: Any) -> None:
    newest_first = sorted(api.images(filters={"label": SAVED_LABEL}), key=lambda image: -image["Created"])
    for number, image in enumerate(newest_first):
        if number >= MAX_IMAGES or image["Created"] < time.time() - SAVED_SECONDS:
            with suppress(docker.errors.APIError):  # another run is using it
                api.remove_image(image["Id"])
