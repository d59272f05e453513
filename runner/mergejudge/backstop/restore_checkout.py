"""Runs in the sandbox after a set-up, with the tests' own Python. It imports nothing of ours.

When a dependency asks for another version of the project itself, pip replaces the checkout with a release, and the
tests would then test that release. This installs the checkout again, under the release's version.
"""

from __future__ import annotations

import os
import subprocess
import sys
from importlib.metadata import Distribution, distributions
from importlib.util import find_spec
from pathlib import Path


def was_fetched(package: Distribution, since: float) -> bool:
    """Whether the set-up downloaded it. An older package belongs to the image, or to the user's machine."""
    if '"file:' in (package.read_text("direct_url.json") or ""):
        return False
    records = (Path(file.locate()) for file in package.files or () if file.name == "INSTALLER")
    return any(record.stat().st_mtime >= since for record in records)


def main(since: float, declared_name: str) -> None:
    built = [folder.stem for pattern in ("*.egg-info", "*/*.egg-info") for folder in Path().glob(pattern)]
    installed = (package for name in [declared_name, *built] if name for package in distributions(name=name))
    release = next((package for package in installed if was_fetched(package, since)), None)
    if release is None:
        return
    print(f"The set-up installed {release.metadata['Name']} {release.version}. Installing the checkout in its place.")
    pip = [sys.executable, "-m", "pip", "install"]
    install = pip if find_spec("pip") else ["uv", "pip", "install", "--python", sys.executable]
    env = {**os.environ, "SETUPTOOLS_SCM_PRETEND_VERSION": release.version}
    sys.exit(subprocess.call([*install, "--no-deps", "--editable", "."], env=env))


if __name__ == "__main__":
    main(float(sys.argv[1]), sys.argv[2])
