"""Detects Cargo's suites: one for each workspace, and one for each crate outside of them."""

import re
from collections.abc import Iterator

from mergejudge.backstop.detection.detected import Detected
from mergejudge.backstop.detection.layout import (
    Layout,
    by_project,
    is_inside,
    may_be_a_suite,
    relative,
    resolve,
    strings,
    upwards,
)
from mergejudge.core.nested import at

_TEST = re.compile(r"#\[(\w+::)*(rs)?test\b|#\[cfg\(test\)\]|^[ \t]*//[/!] ?```(rust)?\s*$", re.MULTILINE)
_TOOLCHAIN_FILES = ("rust-toolchain.toml", "rust-toolchain")


def detect(layout: Layout) -> Iterator[Detected]:
    crates = layout.folders_with("Cargo.toml")
    tested = set()
    for crate, files in by_project(layout.matching(r"\.rs$"), crates).items():
        top = _workspace_of(layout, crate)
        if top in crates and top not in tested and may_be_a_suite(top):
            tested |= {top} if any(_TEST.search(layout.tree.text(path)) for path in files) else set()
    if "" in crates and not tested:
        tested.add("")
    for folder in sorted(tested):
        locked = " --locked" if layout.has(folder, "Cargo.lock") else ""
        yield Detected(
            "cargo",
            folder,
            image=f"rust:{_version(layout, folder)}",
            setup=f"cargo fetch{locked}",
            run=f"cargo test --workspace --no-fail-fast{locked}",
            members=(folder,),
            is_primary=not folder,
        )


def _workspace_of(layout: Layout, crate: str) -> str:
    """As Cargo finds it. It refuses to build a crate that a workspace above neither includes nor excludes."""
    if isinstance(named := at(layout.data(crate, "Cargo.toml"), "package", "workspace"), str):
        return resolve(crate, named)
    for folder in upwards(crate):
        workspace = layout.data(folder, "Cargo.toml").get("workspace")
        is_excluded = any(is_inside(crate, resolve(folder, each)) for each in strings(workspace, "exclude"))
        if workspace is not None and (not is_excluded or relative(crate, folder) in strings(workspace, "members")):
            return folder
    return crate


def _version(layout: Layout, folder: str) -> str:
    text = layout.text(layout.find_upwards(folder, *_TOOLCHAIN_FILES) or "", *_TOOLCHAIN_FILES)
    pinned = re.search(r"\b1\.\d+(\.\d+)?", re.sub(r"#.*", "", text))
    return pinned[0] if pinned else "1"
