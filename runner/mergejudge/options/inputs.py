"""The inputs of the action: one for most flags of `mergejudge run`, and those that only the action has."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from mergejudge.options import weakening
from mergejudge.options.flag import DeclaredFlag
from mergejudge.options.run_flags import FLAGS
from mergejudge.options.weakening import ANY_CHANGE, Weakening, lines


@dataclass(frozen=True)
class Input:
    name: str
    description: str
    default: str | None = None  # as action.yml has it
    is_switch: bool = False
    is_checked: bool = True  # whether the fetch step validates it. An input that holds a secret must not go there
    weakened_by: Weakening | None = ANY_CHANGE
    flag: DeclaredFlag | None = None  # the flag of `mergejudge run` that it sets

    @property
    def variable(self) -> str:
        """The environment variable in which the fetch step gets it."""
        return f"MERGEJUDGE_INPUT_{self.name.upper().replace('-', '_')}"

    def is_weakened(self, base: str, head: str) -> bool:
        unset = self.flag.default_text if self.flag else "false" if self.is_switch else ""
        return self.weakened_by is not None and self.weakened_by.applies(base or unset, head or unset)

    def values(self, text: str) -> list[str]:
        return lines(re.sub("[, ]", "\n", text) if self.name == "pass-env" else text)

    def arguments(self, text: str) -> list[str]:
        """The command-line arguments of `mergejudge run` that this value stands for."""
        if self.flag is None or not text:
            return []
        if not self.is_switch:
            return [f"--{self.name}={value}" for value in self.values(text)]
        if text.lower() == "true":
            return [f"--{self.name}"]
        return [f"--no-{self.name}"] if self.flag.can_be_turned_off else []


def _input_for(declared: DeclaredFlag) -> Input:
    flag = declared.flag
    sentences = [flag.help]
    choices = ["true", "false"] if declared.is_switch else declared.choices
    if choices:
        sentences.append(f"Can be {', '.join(choices[:-1])} or {choices[-1]}.")
    if declared.is_repeatable:
        sentences.append("Write one per line.")
    default = declared.default_text or flag.if_unset
    if flag.input_note:
        sentences.append(flag.input_note)
    elif default:
        sentences.append(f"The default is {default}.")
    description = " ".join(sentences)
    return Input(declared.name, description, is_switch=declared.is_switch, weakened_by=flag.weakened_by, flag=declared)


# The steps in action.yml use each of these by name.
_ONLY_IN_THE_ACTION = [
    Input(
        "anthropic-api-key",
        "The API key for anthropic models. With no key at all, only the tests run and the verdict is YELLOW.",
        is_checked=False,
    ),
    Input("openai-api-key", "The API key for openai models.", is_checked=False),
    Input(
        "github-token",
        "Used to fetch the base branch and earlier results, and to post the verdict. "
        "The step that runs the evals never gets it.",
        default="${{ github.token }}",
        is_checked=False,
    ),
    Input(
        "path",
        "The repository's root, relative to the workspace.",
        default=".",
        weakened_by=weakening.another_folder(unset="."),
    ),
    Input(
        "name",
        "The gate's name, if a pull request has several gates. In a matrix, the default is made from the job's values.",
        weakened_by=None,
    ),
    Input(
        "matrix",
        "The matrix values that the default name is made from.",
        default="${{ toJSON(matrix) }}",
        is_checked=False,
    ),
    Input("pr", "The number of the pull request to judge, in a run that was started by hand.", is_checked=False),
    Input(
        "sha",
        "That pull request's head commit, as the maintainer reviewed it. Required for a fork.",
        is_checked=False,
    ),
    Input(
        "self-accept",
        "Set to true to let a pull request's author accept its YELLOW verdict.",
        is_switch=True,
        weakened_by=weakening.TURNING_ON,
    ),
    Input(
        "merge",
        "Set to true to run no cases. "
        "The step merges this workflow run's shards of the same name, and posts the verdict.",
        is_switch=True,
        weakened_by=None,
    ),
    Input("no-cache", "Set to true to neither read nor save cached results.", is_switch=True, weakened_by=None),
    Input("cache-dir", "Where the cache is kept. The default is in the runner's temporary folder.", is_checked=False),
]
_FROM_FLAGS = [_input_for(declared) for declared in FLAGS.values() if declared.flag.is_input]

INPUTS = {each.name: each for each in (*_ONLY_IN_THE_ACTION, *_FROM_FLAGS)}
CHECKED_INPUTS = {name: each for name, each in INPUTS.items() if each.is_checked}
# These keep the base branch's value if a pull request's edit to them would weaken the gate.
GUARDED_INPUTS = {name: each for name, each in CHECKED_INPUTS.items() if each.weakened_by}


def run_arguments(values: Mapping[str, str]) -> list[str]:
    return [argument for name, text in values.items() for argument in INPUTS[name].arguments(text)]
