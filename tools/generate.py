"""Rewrites the files, and the parts of files, that are derived from the source. `make generated` runs it."""

import json
import re
from collections import defaultdict
from pathlib import Path

import yaml

from mergejudge.core.config import Config
from mergejudge.options.flag import DeclaredFlag
from mergejudge.options.inputs import CHECKED_INPUTS, GUARDED_INPUTS, INPUTS
from mergejudge.options.run_flags import FLAGS

PROJECT = Path(__file__).parent.parent


def generated_files() -> dict[str, str]:
    """What each file should hold, by its path in the project."""
    return {
        "mergejudge.schema.json": json.dumps(Config.model_json_schema(), indent=2) + "\n",
        "action.yml": _with_parts("action.yml", inputs=_action_inputs(), variables=_fetch_variables()),
        "docs/configuration.md": _with_parts("docs/configuration.md", flags=_flags_table()),
        "docs/github.md": _with_parts("docs/github.md", weakening=_weakening_table()),
    }


def _with_parts(path: str, **parts: list[str]) -> str:
    """The file, with new lines between the two comments that mark each part. They get the comments' indentation."""
    text = (PROJECT / path).read_text(encoding="utf-8")
    for name, lines in parts.items():
        start = rf"^(?P<indent> *)\S+ make generated: start of {name}\b[^\n]*\n"
        end = rf"^ *\S+ make generated: end of {name}\b"
        found = re.search(f"{start}(?P<part>.*?){end}", text, re.MULTILINE | re.DOTALL)
        if found is None:
            raise ValueError(f"{path} has lost the comments that mark the start and the end of {name}")
        part = "".join(f"{found['indent']}{line}\n" for line in lines)
        text = text[: found.start("part")] + part + text[found.end("part") :]
    return text


def _action_inputs() -> list[str]:
    inputs = {}
    for name, each in INPUTS.items():
        inputs[name] = {"description": each.description}
        if each.default is not None:
            inputs[name]["default"] = each.default
    return yaml.safe_dump(inputs, sort_keys=False, width=1000).splitlines()


def _fetch_variables() -> list[str]:
    return [f"{each.variable}: ${{{{ inputs.{name} }}}}" for name, each in CHECKED_INPUTS.items()]


def _flags_table() -> list[str]:
    rows = [[f"`{_usage(each)}`", _default(each), _meaning(each)] for each in FLAGS.values()]
    return _table(["Flag of `run`", "Default", "Meaning"], rows)


def _usage(declared: DeclaredFlag) -> str:
    if declared.can_be_turned_off:
        return f"--{declared.name}`, `--no-{declared.name}"
    if declared.is_switch:
        return f"--{declared.name}"
    return f"--{declared.name} {declared.flag.metavar or '|'.join(declared.choices) or 'VALUE'}"


def _default(declared: DeclaredFlag) -> str:
    default = declared.default_text or declared.flag.if_unset or ""
    if declared.is_switch:
        return {"true": "on", "false": "off"}.get(default, default)
    return f"`{default}`" if default in declared.choices else default


def _meaning(declared: DeclaredFlag) -> str:
    meaning = declared.flag.help
    if declared.is_repeatable:
        meaning += " Repeatable."
    if declared.flag.docs:
        page, _, anchor = declared.flag.docs.partition("#")
        topic = anchor.replace("-", " ") or page.removesuffix(".md")
        meaning += f" See [{topic}]({declared.flag.docs})."
    return meaning


def _weakening_table() -> list[str]:
    names_by_edit = defaultdict(list)
    for name, each in GUARDED_INPUTS.items():
        if each.weakened_by:
            names_by_edit[each.weakened_by.description].append(f"`{name}`")
    rows = [[", ".join(names), edit] for edit, names in names_by_edit.items()]
    return _table(["Input", "Keeps the base branch's value if the pull request"], rows)


def _table(header: list[str], rows: list[list[str]]) -> list[str]:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    # Markdown needs the blank lines, to keep the table apart from the comments around it.
    return ["", line(header), "|" + "---|" * len(header), *map(line, rows), ""]


if __name__ == "__main__":
    for path, text in generated_files().items():
        (PROJECT / path).write_text(text, encoding="utf-8")
