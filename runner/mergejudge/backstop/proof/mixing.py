"""Makes a copy of one commit with some files of another."""

import shutil
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from mergejudge.cases.snapshot import Snapshot
from mergejudge.repo.tree import Tree


def mixed(snapshot: Snapshot, overlay: Mapping[str, Path | bytes | None], scratch: Path) -> Snapshot:
    """The overlay wins where one side has a file, or a link, in the place of the other's folder."""
    tree = snapshot.tree
    added = {path: source for path, source in overlay.items() if source is not None}
    folders = {folder for path in added for folder in _folders_of(path)}
    kept = (path for path in tree.files if path not in overlay and added.keys().isdisjoint(_folders_of(path)))
    sources = {**{path: tree.root / path for path in kept}, **added}
    files = sorted(sources.keys() - folders)
    root = scratch / tree.root.name
    root.mkdir()
    for path in files:
        source = sources[path]
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(source, bytes):
            (root / path).write_bytes(source)
        else:
            shutil.copy2(source, root / path, follow_symlinks=False)
    copy = Tree(root, files, tree.source, commit=tree.commit, missing_submodules=tree.missing_submodules)
    return Snapshot(copy, snapshot.config, snapshot.scope)


def _folders_of(path: str) -> list[str]:
    return [str(folder) for folder in PurePosixPath(path).parents]
