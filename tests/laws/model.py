"""An agent whose answer depends on its request alone. It obeys these lines of a skill or a prompt:

Say: TEXT
Run: COMMAND           with the skill's folder as $SKILL; the output becomes part of the reply
If corrected, say: TEXT
"""

import re

from tests.fakes import markers
from tests.fakes.models import Say


def agent(call):
    if call.repairing:
        return "Done." if call.tool_results else _bash("echo Tried. >> README.md; [ ! -f show.sh ] || sh show.sh")
    if markers.DRIVING in call.prompt:
        [command] = _lines("Run", call.prompt.rpartition(markers.DRIVING)[2])
        return "Done." if call.tool_results else Say(tools=[("shell", {"command": command, "service": ""})])
    if not call.tool_results and (skill := _fitting_skill(call)):
        return Say(tools=[("load_skill", {"name": skill})])
    orders = f"{call.system}\n{call.prompt.splitlines()[0]}"
    if not call.tool_results and (commands := _lines("Run", orders)):
        folder = re.search(r"lie in (~\S+)\.$", call.system, re.MULTILINE)
        return _bash("\n".join([f"SKILL={folder[1] if folder else '~'}", *commands]))
    said = _lines("Say", orders) + (_lines("If corrected, say", orders) if call.retrying else [])
    return "\n".join([*said, *call.tool_results]) or "No idea."


def _fitting_skill(call):
    """The first on offer whose description holds the prompt's first word."""
    offered = re.findall(r"^- ([\w-]+): (.*)", call.system, re.MULTILINE) if "load_skill" in call.system else []
    return next((name for name, description in offered if call.prompt.split()[0] in description), None)


def _lines(label, text):
    return [line.strip() for line in re.findall(rf"^{label}: (.*)", text, re.MULTILINE)]


def _bash(command):
    return Say(tools=[("bash", {"command": command})])
