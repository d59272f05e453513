"""The action's steps that fetch, run and publish, by its own action.yml and scripts. Only the container is left out."""

import itertools
import re
import subprocess
from functools import cache
from pathlib import Path

import yaml

from tests.support import PROJECT, clean_env

IMAGE = "the-runners-image"
# Stands in for docker: it prints its arguments, a mark, and its variables.
DOCKER = "#!/bin/sh\nprintf '%s\\0' \"$@\" MARK\nexec env -0\n"


@cache
def _definition():
    return yaml.safe_load((PROJECT / "action.yml").read_text())


class Action:
    def __init__(self, folder, workflow, job, secrets, prepared):
        """`job` holds the job's variables, and `prepared` the outputs of the step that makes the image and folders."""
        self._folder, self._job = folder, job
        (folder / "docker").write_text(DOCKER)
        (folder / "docker").chmod(0o755)
        self._context = {"github.token": secrets["GITHUB_TOKEN"], "matrix": "null"}
        self._context |= {f"secrets.{name}": value for name, value in secrets.items()}
        defaults = {name: each.get("default", "") for name, each in _definition()["inputs"].items()}
        given = yaml.safe_load(workflow)["jobs"][job["GITHUB_JOB"]]["steps"][-1]["with"]
        self._context |= {f"inputs.{name}": self._filled_in(value) for name, value in (defaults | given).items()}
        self.set_outputs("prepare", prepared | {"image": IMAGE})

    def container_of(self, script, **variables):
        """The command line and the variables with which that step starts the runner."""
        [step] = [each for each in _definition()["runs"]["steps"] if script in each.get("run", "").replace('"', "")]
        env = clean_env(self._folder) | self._job | {"GITHUB_ACTION_PATH": str(PROJECT)}
        env |= {name: self._filled_in(value) for name, value in step["env"].items()} | variables
        env["PATH"] = f"{self._folder}:{env['PATH']}"
        printed = subprocess.check_output(["bash", "-c", step["run"]], env=env, text=True).split("\0")[:-1]
        image, mark = printed.index(IMAGE), printed.index("MARK")
        present = dict(each.split("=", 1) for each in printed[mark + 1 :])
        passed = [name for option, name in itertools.pairwise(printed[:image]) if option == "--env" and name in present]
        return printed[image + 1 : mark], {name: present[name] for name in passed}

    def set_outputs(self, step, outputs):
        self._context |= {f"steps.{step}.outputs.{name}": str(value) for name, value in outputs.items()}

    def written_outputs(self):
        written = Path(self._job["GITHUB_OUTPUT"]).read_text()
        return {name: value for name, _, value in re.findall(r"^(.+)<<(\w+)\n((?s:.*?))\n\2$", written, re.MULTILINE)}

    def _filled_in(self, value):
        text = str(value).lower() if isinstance(value, bool) else str(value)
        return re.sub(r"\$\{\{(.*?)\}\}", lambda found: self._value_of(found[1]), text)

    def _value_of(self, expression):
        """GitHub's operators treat texts as Python's do."""

        def in_python(found):
            word = found[0]
            if word.startswith("'"):
                return word
            return {"&&": "and", "||": "or", "toJSON": ""}.get(word, repr(self._context.get(word, "")))

        value = eval(re.sub(r"'[^']*'|&&|\|\||[A-Za-z][\w.-]*", in_python, expression).strip(), {})
        return str(value).lower() if isinstance(value, bool) else value
