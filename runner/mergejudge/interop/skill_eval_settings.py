"""Reads agents and models as skill-eval names them, in its --models flag and its settings files."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from mergejudge.agents.spec import AgentSpec
from mergejudge.core.config import AgentKind, check_model
from mergejudge.core.documents import Table, is_blank, line_of, load
from mergejudge.core.errors import UserError
from mergejudge.llm.family import family

FILE_NAME = ".skill-eval.yaml"
_KINDS = {"pi": AgentKind.BUILTIN} | {kind.value: kind for kind in AgentKind}
_PROVIDERS = {"claude": "anthropic", "codex": "openai"}
_ALIASES = {"sonnet": "claude-sonnet-5-5", "opus": "claude-opus-5-5", "haiku": "claude-haiku-5-5"}
_UNITS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}

_Choice = dict[str, str]  # an "agent", a "model", or both


@dataclass(frozen=True)
class Settings:
    agents: list[AgentSpec]
    judges: list[str]

    @classmethod
    def read(cls, files: Iterable[Path], models: str | None) -> Self:
        """A later file overrides an earlier one, value by value. `models` is the flag, and overrides them all."""
        defaults: _Choice = {}
        judge: _Choice = {}
        listed: list[_Choice] = []
        for file in filter(Path.is_file, files):
            top = _table(load(file, str(file)), ("defaults", "judge", "models"), file)
            defaults |= _choice(top.get("defaults"), file)
            judge |= _choice(top.get("judge"), file)
            if entries := top.get("models"):
                listed = [_choice(each, file) for each in (entries if isinstance(entries, list) else [entries])]
        from_flag = [_from_flag(each.strip()) for each in (models or "").split(",") if each.strip()]
        choices = from_flag or listed or [defaults]
        agents = [_spec(each.get("agent"), each.get("model") or _inherited(each, defaults)) for each in choices]
        if "model" not in judge:
            judge = defaults
        judge_model = _spec(judge.get("agent"), judge.get("model")).model
        return cls(agents, [judge_model] if judge_model else [])


def seconds(written: str) -> float:
    """Parses a time such as 90, 90s, 10m or 1h30m."""
    text = written.strip().lower()
    if not re.fullmatch(r"[\d.]+|([\d.]+ ?(h|ms|m|s) ?)+", text):
        raise ValueError(f"'{written}' is not a time such as 90s, 10m or 1h30m")
    total = sum(float(amount) * _UNITS.get(unit, 1) for amount, unit in re.findall(r"([\d.]+) ?([a-z]*)", text))
    if not 0 < total <= 6 * 3600:
        raise ValueError("it must be above 0, and at most 6h")
    return total


def _inherited(choice: _Choice, defaults: _Choice) -> str | None:
    """The default model, unless this agent cannot run it."""
    model = defaults.get("model")
    needed = _PROVIDERS.get(choice.get("agent", ""))
    return model if model and needed in (None, _model(defaults.get("agent"), model).partition(":")[0]) else None


def _from_flag(written: str) -> _Choice:
    agent, _, model = written.partition(":")
    if agent.lower() in _KINDS:
        return {"agent": agent.lower(), "model": model}
    try:
        return {"model": check_model(written)}
    except ValueError:
        raise UserError(
            f"--models cannot read '{written}'", f"Write AGENT[:MODEL], with one of {', '.join(_KINDS)}"
        ) from None


def _spec(agent: str | None, model: str | None) -> AgentSpec:
    return AgentSpec(_KINDS.get(agent or ""), _model(agent, model) if model else None)


def _model(agent: str | None, written: str) -> str:
    """The model as mergejudge names it: provider:name."""
    if found := re.fullmatch(r"(anthropic|openai)[:/](.+)|local:.+", written):
        return f"{found[1]}:{found[2]}" if found[1] else written
    name = _ALIASES.get(written.lower(), written)
    by_name = "anthropic" if family(f":{name}") == "anthropic" and "/" not in name else "openai"
    return f"{_PROVIDERS.get(agent or '', by_name)}:{name}"


def _choice(value: Any, file: Path) -> _Choice:
    table = _table(value, ("agent", "model"), file)
    choice = {key: str(each).strip() for key, each in table.items()}
    if "agent" in choice:
        choice["agent"] = choice["agent"].lower()
    if choice.get("agent", "pi") not in _KINDS:
        raise UserError(
            f"Unknown agent '{choice['agent']}'", f"Name one of {', '.join(_KINDS)}", str(file), line_of(table["agent"])
        )
    if choice.get("model", "").startswith("local:") or not all(isinstance(each, str) for each in table.values()):
        raise UserError(
            "This file can name only hosted models", "Give a local: model with --models", str(file), line_of(value)
        )
    return choice


def _table(value: Any, keys: tuple[str, ...], file: Path) -> dict[str, Any]:
    if is_blank(value):
        return {}
    if not isinstance(value, Table):
        raise UserError("A mapping is expected here", f"Its keys are {', '.join(keys)}", str(file), line_of(value))
    table = value.plain()
    if unknown := next((key for key in table if key not in keys), None):
        line = line_of(table[unknown]) or value.line
        raise UserError(f"Unknown key '{unknown}'", f"The keys here are {', '.join(keys)}", str(file), line)
    return {key: each for key, each in table.items() if not is_blank(each)}
