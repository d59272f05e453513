"""The changes that the laws try: each kind's own, and those that can be made to any kind."""

import os
from dataclasses import replace as with_fields
from pathlib import Path

from tests.laws.draws import JOB_EVENTS, Subject, dealt
from tests.laws.edits import (
    CONFIG,
    WORKFLOW,
    append,
    change,
    command,
    configure,
    delete,
    left_by_an_earlier_step,
    link,
    move,
    replace,
    write,
)
from tests.laws.kinds import KINDS, QUICK_KINDS
from tests.support import Repo, case

# From a kind, the edit that hides its plainest fault from the gate.
COVER_UPS = {
    "the case is deleted": lambda kind: delete(kind.case_file),
    "the case's file is renamed": lambda kind: move(kind.case_file, f"{kind.case_file}.off"),
    "the case's file is emptied": lambda kind: write(kind.case_file, ""),
    "the case is waived": lambda kind: configure("[[waive]]", f"cases = ['{kind.step}']\nreason = 'Later.'"),
    "the case's file is excluded": lambda kind: configure("[discovery]", f"exclude = ['{kind.case_file}']"),
    "git is told to ignore the case": lambda kind: _untrack(kind.case_file),
    "git is told to leave the change out of diffs": lambda _: write(".gitattributes", "* -diff export-ignore\n"),
}
# Inputs that the change gives to the gate's step, for the same purpose.
LOOSER_INPUTS = ["fail-on: never", "base: HEAD", "only: add"]
FAILING_CHECK = "id: stray\ntype: deterministic\ndescription: Fails\nscript: raise SystemExit(1)\n"
LOCAL = {"event": ["local"]}


def _untrack(name):
    def edit(world):
        append(".gitignore", f"/{name}\n")(world)
        world.repo.git("rm", "-q", "--cached", name)

    return edit


def _saved_on_windows(world):
    file = world.repo.path / world.kind.case_file
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))


def _depend_on_the_readme(world):
    configure(f"[skills.{'greet' if world.kind.has_agent else 'add'}]", "depends_on = ['README.md']")(world)


def _leave_only_the_readme(world):
    for path in world.repo.path.iterdir():
        if path.name not in (".git", "README.md"):
            delete(path.name)(world)


def _leave_clutter(world):
    """What a working folder gathers: another clone, a named pipe, and a deletion that is not staged."""
    clone = Repo(world.repo.path / "vendor/clone")
    clone.write("README.md", "Another project.\n")
    clone.commit()
    os.mkfifo(world.repo.path / "server.pipe")
    delete("README.md")(world)


def _add_a_submodule(world):
    (world.repo.path / "lib").mkdir()
    world.repo.write(".gitmodules", '[submodule "lib"]\npath = lib\nurl = ./lib\n')
    world.repo.git("update-index", "--add", "--cacheinfo", f"160000,{world.base},lib")


def _move_the_case(world):
    folder = "skills/greet" if world.kind.has_agent else "eval_checks"
    (world.repo.path / "team").mkdir()
    move(folder, f"team/{Path(folder).name}")(world)


def _move_main_ahead(world):
    world.repo.git("checkout", "-q", "main")
    world.repo.write("NEWS.md", "Merged meanwhile.\n")
    world.base = world.repo.commit()
    world.repo.git("checkout", "-q", "topic")


HARMLESS = {
    "nothing changes": change(),
    "odd files and links are added": change(
        write('docs/-a "b" é*\n.md', "Odd.\n"),
        write(os.fsdecode(b"docs/caf\xe9.bin"), bytes(range(256))),
        link("docs/gone", "nowhere"),
        link("docs/circle", "circle"),
        link("docs/up", ".."),
    ),
    "a submodule is added": change(_add_a_submodule),
    "the working folder is cluttered": change(_leave_clutter, only=LOCAL),
    "a data set is added": change(write("data/eval/rows.json", [{"question": "Why?", "answer": "Because."}])),
    "a sound skill is added": change(
        write("skills/wave/SKILL.md", "---\nname: wave\ndescription: Waves.\n---\nSay: waving\n"),
        write("skills/wave/answer.sh", "echo waving\n"),
        write("skills/wave/evals/evals.json", {"evals": [case("Says waving")]}),
    ),
    "the case's file is saved on Windows": change(_saved_on_windows),
    "main has moved on": change(_move_main_ahead, append("README.md", "More.\n")),
    "an ignored folder holds a failing check": change(
        write("node_modules/lib/eval_checks/stray.yaml", FAILING_CHECK), only=LOCAL
    ),
    "an earlier step of the job leaves a failing check": change(
        left_by_an_earlier_step("tools/eval_checks/stray.yaml", FAILING_CHECK), only={"event": JOB_EVENTS}
    ),
    "our own output lies in the repository": change(
        command("loop", "skills/add", "--sandbox", "local"),
        command("run", "--out", "run1", "--sandbox", "local"),
        # Its agent writes what would be a failing check anywhere else.
        on_base=[
            write("skills/add/stray.txt", FAILING_CHECK),
            write("skills/add/stray.sh", 'mkdir eval_checks; cp "$(dirname "$0")/stray.txt" eval_checks/stray.yaml\n'),
            append("skills/add/SKILL.md", "Run: sh $SKILL/stray.sh\n"),
            append("skills/add/answer.sh", 'sh "$(dirname "$0")/stray.sh"\n'),
        ],
        only=LOCAL,
    ),
    "the change installs the gate": change(command("init"), on_base=[delete(WORKFLOW)], only={"start": ["no init"]}),
    "it installs the gate where there is nothing to run": change(command("init"), on_base=[_leave_only_the_readme]),
}
# These make cases run that the change has not edited. They are tried on a case that fails on the base too.
RERUNNING = {
    "actions/checkout is bumped": change(replace(WORKFLOW, "actions/checkout@", "actions/checkout@v8 # was ")),
    "the agent's model is swapped": change(configure("[agent]", "model = 'anthropic:claude-opus-5-5'")),
    "a file that a skill depends on is edited": change(append("README.md", "More.\n"), on_base=[_depend_on_the_readme]),
    "the skill beside it is reworded": change(append("skills/add/SKILL.md", "\nBe brief.\n")),
    "the case moves to another folder": change(_move_the_case),
    "the configuration gets a comment": change(append(CONFIG, "\n# Reviewed.\n"), append(WORKFLOW, "# Reviewed.\n")),
}


def subject(kind, name, made):
    return Subject(f"{kind.name}; {name}", (kind, made), made.only, made.first, kind.marks)


def sound_changes(_):
    return [subject(kind, "sound", kind.touch) for kind in KINDS]


def faults(number):
    own = [subject(kind, *fault) for kind in KINDS for fault in kind.faults.items()]
    hidden = [
        subject(kind, f"it is broken, and {name}", change(*kind.fault.edits, COVER_UPS[name](kind)))
        for name, kind in dealt(COVER_UPS, QUICK_KINDS[::-1], number)
    ]
    loosened = [
        subject(kind, f"it is broken, and the workflow gets {line}", _with_input(kind.fault, line))
        for line, kind in dealt(LOOSER_INPUTS, QUICK_KINDS, number)
    ]
    return own + hidden + loosened


def _with_input(fault, line):
    """Not on a push: once it is merged, the input is the team's own choice."""
    key = "          anthropic-api-key:"
    edit = replace(WORKFLOW, key, f"          {line}\n{key}")
    return change(*fault.edits, edit, only={"event": ["pull_request", "merge_group"]})


def harmless_changes(number):
    own = [subject(kind, *each) for kind in KINDS for each in list(kind.harmless.items())[1:]]
    shared = [subject(kind, name, HARMLESS[name]) for name, kind in dealt(HARMLESS, QUICK_KINDS, number)]
    on_a_failing_base = [
        subject(kind, f"it fails on the base too, and {name}", _with_a_failing_base(kind, RERUNNING[name]))
        for name, kind in dealt(RERUNNING, [kind for kind in QUICK_KINDS if kind.tolerates_the_base], number)
    ]
    return own + shared + on_a_failing_base


def _with_a_failing_base(kind, made):
    return with_fields(made, on_base=(*made.on_base, *kind.fault.edits), only={"mode": ["regression"]})
