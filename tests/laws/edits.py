"""The words in which a change to a world is written. An edit is a function of the world."""

import shutil
from dataclasses import dataclass, field

CONFIG = "mergejudge.toml"
WORKFLOW = ".github/workflows/mergejudge.yml"


@dataclass(frozen=True)
class Change:
    edits: tuple
    on_base: tuple = ()  # edits that the base branch has already
    only: dict = field(default_factory=dict)  # as for a Subject
    first: dict = field(default_factory=dict)


def change(*edits, on_base=(), only=None, **first):
    return Change(edits, tuple(on_base), only or {}, first)


def write(name, content):
    return lambda world: world.repo.write(name, content)


def append(name, text):
    def edit(world):
        file = world.repo.path / name
        world.repo.write(name, (file.read_text() if file.exists() else "") + text)

    return edit


def replace(name, old, new):
    def edit(world):
        text = (world.repo.path / name).read_text()
        assert old in text, f"{name} does not hold {old!r}"
        world.repo.write(name, text.replace(old, new))

    return edit


def delete(name):
    def edit(world):
        path = world.repo.path / name
        shutil.rmtree(path) if path.is_dir() else path.unlink()

    return edit


def move(name, new_name):
    return lambda world: (world.repo.path / name).rename(world.repo.path / new_name)


def set_mode(name, mode):
    return lambda world: (world.repo.path / name).chmod(mode)


def link(name, target):
    return lambda world: world.repo.link(name, target)


def configure(table, lines):
    """Adds the lines to that table of the configuration, or as one more entry of a [[list]]."""

    def edit(world):
        file = world.repo.path / CONFIG
        is_there = file.exists() and f"\n{table}\n" in file.read_text() and not table.startswith("[[")
        new = f"\n{table}\n{lines}\n"
        (replace(CONFIG, f"\n{table}\n", new) if is_there else append(CONFIG, new))(world)

    return edit


def service_answers(text):
    return lambda world: setattr(world.service, "answer", text)


def left_by_an_earlier_step(name, content):
    """A file in the job's checkout that no commit has."""
    return lambda world: world.job_files.update({name: content})


def command(*args):
    """The user runs mergejudge in the repository."""

    def edit(world):
        ran = world.cli(*args)
        assert ran.code != 2, ran.err

    return edit
