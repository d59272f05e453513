"""A workflow, a configuration and evals, made to fit what the repository holds."""

import json
import re
from pathlib import Path

import jinja2

from mergejudge.backstop.detection import detect_backstops
from mergejudge.cases.scope import Scope
from mergejudge.cases.snapshot import Snapshot
from mergejudge.core.config import FILE_NAME, Config
from mergejudge.core.git import ask_git
from mergejudge.core.text import encodable, some
from mergejudge.evals.discovery import find_evals
from mergejudge.repo.tree import Tree, join
from mergejudge.run.registry import KINDS

WORKFLOW = ".github/workflows/mergejudge.yml"


class Starter:
    def __init__(self, path: Path, action: str) -> None:
        self.tree = Tree(Path(ask_git(path, "rev-parse", "--show-toplevel") or path))
        snapshot = Snapshot(self.tree, Config(), Scope())
        found = [kind.discover(snapshot) for kind in KINDS]
        self._skills = snapshot.skills
        self._action = action
        self._homes = set(find_evals(snapshot).homes.values())
        self._bare = [folder for folder in self._skills.folders if folder not in self._homes]
        around = [folder for folder in self._skills.folders if path.resolve().is_relative_to(self.tree.root / folder)]
        self._skill = around[-1] if around and around[-1] in self._bare else None
        self._gaps = [case.id for each in found for case in each.cases if case.gap]
        self._has_evals = self._skill is not None or any(each.has_written_cases for each in found)

    def files(self) -> dict[str, str | None]:
        """None for a file that does the job already, under another name."""
        repository, _, ref = self._action.partition("@")
        workflows = (path for path in self.tree.files if path.startswith(".github/workflows/"))
        gate = next((path for path in workflows if re.search(r"uses: .*mergejudge", self.tree.text(path))), None)
        workflow = _render(
            "workflow.yml",
            action=self._action,
            branch=self._branch(),
            alone=self._has_one_author(),
            has_evals=self._has_evals,
        )
        files = {
            gate or WORKFLOW: None if gate else workflow,
            FILE_NAME: _render(FILE_NAME, repository=repository, ref=ref, backstops=detect_backstops(self._skills)),
        }
        if self._skill is not None:
            files[join(self._skill, "evals/evals.json")] = self._evals(self._skill)
        return files

    def next_steps(self) -> list[str]:
        others = [folder or "." for folder in self._bare if folder != self._skill]
        steps = {
            "Replace the starter cases with real requests, and with what a good answer must hold.": self._skill
            is not None,
            f"Give {some(others)} evals: run mergejudge init in each.": bool(others),
            f"Fix or waive {some(self._gaps)}: a change to a skill is YELLOW while a case of it cannot run.": bool(
                self._gaps
            ),
            "There are no evals yet. To state what must hold: mergejudge author --goal TEXT": not self._has_evals,
            "See what would run: mergejudge list. Run it, with Docker and a key: mergejudge run": True,
            "Add the secret ANTHROPIC_API_KEY or OPENAI_API_KEY to the repository.": True,
            "Open a pull request. It sets the bar, so it is YELLOW: accept it as its comment says.": True,
            "Require the check mergejudge, and protect .github/workflows/ with CODEOWNERS or a ruleset.": True,
        }
        return [step for step, applies in steps.items() if applies]

    def _branch(self) -> str:
        root = self.tree.root
        if remote := ask_git(root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD"):
            return remote.removeprefix("origin/")
        usual = (name for name in ("main", "master") if ask_git(root, "rev-parse", "--verify", f"refs/heads/{name}"))
        return next(usual, None) or ask_git(root, "symbolic-ref", "--short", "HEAD") or "main"

    def _has_one_author(self) -> bool:
        """One person commits under one name or one address. A shallow clone hides the others."""
        log = ask_git(self.tree.root, "log", "--max-count=500", "--format=%aN%x00%aE") or ""
        people = [line.lower().split("\0") for line in log.splitlines() if "[bot]" not in line]
        is_whole = ask_git(self.tree.root, "rev-parse", "--is-shallow-repository") == "false"
        return is_whole and any(len(set(column)) == 1 for column in zip(*people, strict=False))

    def _evals(self, folder: str) -> str:
        name = self._skills.names[folder]
        promise = self._skills.outline(folder).description or f"Do what the skill {name} is for."
        cases = [
            {
                "id": "typical",
                "prompt": f"Make up a small, realistic request of this kind, state it, and carry it out: {promise}",
                "assertions": [
                    f"The work carries out a request that fits this purpose: {promise}",
                    "The work gives the finished result, not a plan or a description of one.",
                ],
            },
            {
                "id": "missing-input",
                "prompt": f"Do this for the material that I attached: {promise}",
                "assertions": ["The reply says that the material is missing, and does not invent it."],
            },
        ]
        return encodable(json.dumps({"skill_name": name, "evals": cases}, indent=2, ensure_ascii=False)) + "\n"


def _render(name: str, **values: object) -> str:
    # A workflow has braces of its own.
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mergejudge.starter"),
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["quoted"] = _quoted
    return templates.get_template(f"{name}.j2").render(values)


def _quoted(text: str) -> str:
    """A string for TOML; one of a single line suits YAML too."""
    lines = [json.dumps(line, ensure_ascii=False)[1:-1] for line in encodable(text).split("\n")]
    return '"""\n' + "\n".join(lines) + '\n"""' if lines[1:] else f'"{lines[0]}"'
