"""Checks that an agent can do what a case needs, before any model is called."""

from fnmatch import fnmatchcase

from mergejudge.agents.base import Agent
from mergejudge.core.config import FILE_NAME, Config
from mergejudge.core.errors import Blocked, NoResult
from mergejudge.core.text import some
from mergejudge.evals.case import EvalCase
from mergejudge.repo.unfetched import only_pointers
from mergejudge.skills.tools import SKILL, WEB, tool_name


def check_requirements(agent: Agent, case: EvalCase, config: Config) -> None:
    """Raises NoResult."""
    if pointers := case.unfetched_files:
        raise Blocked(only_pointers(pointers))
    matchers = [each.matcher for each in case.assertions if each.matcher]
    has_web = agent.writes_files and config.sandbox_for(case.group).network

    def is_available(tool: str) -> bool:
        is_declared = any(fnmatchcase(tool.lower(), f"{glob.lower()}*") for glob in config.agent.tools)
        return is_declared or (tool_name(tool) == WEB and has_web)

    if lacking := [tool for tool in case.needed_tools if not is_available(tool)]:
        fix = "network = true" if tool_name(lacking[0]) == WEB and agent.writes_files else "[agent] tools"
        raise Blocked(
            f"the skill's allowed-tools name {some(lacking)}, which the agent lacks (see {fix} in {FILE_NAME})"
        )
    if not agent.writes_files and any(each.path not in ("", "transcript.md") for each in matchers):
        raise NoResult("the case checks files, but the chat agent cannot write any")
    if case.offered and SKILL not in (agent.tools or ()):
        raise NoResult(f"the case checks whether a skill is loaded, but {agent.name} does not report that")
    if watched := [tool for each in matchers if each.test == "tool" for tool in each.operands]:
        if agent.tools is None:
            raise NoResult(f"the case checks tool calls, but {agent.name} does not report them")
        if lacking := [tool for tool in watched if tool not in agent.tools or (tool == WEB and not has_web)]:
            raise Blocked(f"the case checks the tool {some(lacking)}, which the agent lacks")
