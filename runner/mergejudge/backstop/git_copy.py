"""Builds the .git folder that tests see: one commit and its nearest tag, with no history, remote or credential."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mergejudge.core.git import NO_CONFIG, ask_git, git, git_bytes
from mergejudge.repo.tree import Tree

_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "mergejudge"), ("EMAIL", "mergejudge@invalid"))
}
_PATHS_PER_CALL = 1_000


def git_files(tree: Tree, scratch: Path) -> dict[str, Path]:
    """Makes the repository in `scratch`, and returns its files by their paths from there. Raises GitError.

    HEAD is the user's own commit if the tree holds exactly its files, and otherwise a new commit of the tree.
    """
    folder = scratch / ".git"
    places = {"GIT_DIR": str(folder), "GIT_INDEX_FILE": str(folder / "index"), "GIT_WORK_TREE": str(tree.root)}
    in_copy = partial(git, tree.root, env={**NO_CONFIG, **_IDENTITY, **places})
    original = tree.commit
    hash_name = "sha256" if original and len(original) == 64 else "sha1"
    in_copy("init", "--quiet", "--template=", f"--object-format={hash_name}")

    submodules = dict(_submodules(tree.source, original)) if original else {}
    inside = tuple(f"{path}/" for path in submodules)
    paths = [path for path in tree.files if not path.startswith(inside)]
    for start in range(0, len(paths), _PATHS_PER_CALL):
        in_copy("update-index", "--add", "--", *paths[start : start + _PATHS_PER_CALL])
    for path, commit in submodules.items():
        in_copy("update-index", "--add", "--replace", "--cacheinfo", "160000", commit, path)
        in_copy("update-index", "--skip-worktree", "--", path)  # an empty submodule folder is not copied
    content = in_copy("write-tree")

    if original and content == ask_git(tree.source, "rev-parse", f"{original}^{{tree}}"):
        (scratch / "commit").write_bytes(git_bytes(tree.source, "cat-file", "commit", original))
        head = in_copy("hash-object", "-w", "-t", "commit", "--literally", str(scratch / "commit"))
        (folder / "shallow").write_text(f"{head}\n")
    else:
        head = in_copy("commit-tree", content, "-m", "The files under test")
    (folder / "HEAD").write_text(f"{head}\n")
    if original and (tag := _nearest_tag(tree.source, original)):
        in_copy("tag", "--annotate", "--message", tag, "--", tag, head)

    # Replaces the configuration that git init wrote, which describes this machine's file system.
    # Without trustctime, git does not read every file again after their access times are reset.
    version = "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256" if hash_name == "sha256" else ""
    (folder / "config").write_text(f"[core]\ntrustctime = false\n{version}\n[submodule]\nactive = :(exclude)*\n")
    (folder / "refs/.keep").touch()  # git needs this folder, and only files are copied
    return {file.relative_to(scratch).as_posix(): file for file in folder.rglob("*") if file.is_file()}


def _submodules(source: Path, commit: str) -> Iterator[tuple[str, str]]:
    for entry in (ask_git(source, "ls-tree", "-r", "-d", "-z", commit) or "").split("\0"):
        about, _, path = entry.partition("\t")
        if about.startswith("160000 "):
            yield path, about.split()[-1]


def _nearest_tag(source: Path, commit: str) -> str | None:
    """A tag with a digit is preferred, since build tools take a version from it."""
    describe = partial(ask_git, source, "describe", "--tags", "--abbrev=0")
    return describe("--match", "*[0-9]*", commit) or describe(commit)
