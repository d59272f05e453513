"""Messages about files that the checkout did not fetch: those in submodules and those in Git LFS."""

from mergejudge.core.errors import NoResult
from mergejudge.core.text import encodable, some


def not_checked_out(submodules: list[str]) -> str:
    names = encodable(some(submodules))
    what = f"the submodules {names} are" if len(submodules) > 1 else f"the submodule {names} is"
    return f"{what} not checked out: set submodules: recursive in actions/checkout, or run git submodule update --init"


def only_pointers(files: list[str]) -> str:
    what = "are Git LFS pointers" if len(files) > 1 else "is a Git LFS pointer"
    return f"{encodable(some(files, 2))} {what}: set lfs: true in actions/checkout, or run git lfs pull"


def refuse_submodules(submodules: list[str]) -> None:
    if submodules:
        raise NoResult(not_checked_out(submodules))
