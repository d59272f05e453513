"""Codex: how it is started with nothing but our skills, and what its events say."""

import json
import shlex
from typing import Any

from mergejudge.agents.headless import Launch, Program
from mergejudge.agents.transcript import Transcript
from mergejudge.core.nested import at, items
from mergejudge.skills.tools import SKILL, WEB


def _script(launch: Launch) -> str:
    settings = {
        "model": launch.model,
        "model_provider": "relay",
        "developer_instructions": launch.instructions,
        "web_search": "live" if launch.network else "disabled",
        "project_doc_max_bytes": 0,
        "check_for_update_on_startup": False,
        "analytics.enabled": False,
        "skills.bundled.enabled": False,
        **{f"features.{name}": False for name in ("plugins", "apps", "shell_snapshot")},
        "model_providers.relay.name": "relay",
        "model_providers.relay.base_url": f"{launch.url}/v1",
        "model_providers.relay.env_key": "OPENAI_API_KEY",
        # The relay has tried again already.
        **{f"model_providers.relay.{kind}_max_retries": 0 for kind in ("request", "stream")},
    }
    toml = "\n".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items())
    flags = "--json --dangerously-bypass-approvals-and-sandbox --skip-git-repo-check"
    return (
        f'export CODEX_HOME="$HOME/{launch.folder}"; mkdir -p "$CODEX_HOME"\n'
        f"printf '%s\\n' {shlex.quote(toml)} >\"$CODEX_HOME/config.toml\"\n"
        f"exec codex exec {flags}{' resume --last' * launch.resumes} -"
    )


def _read(events: list[Any], transcript: Transcript) -> str | None:
    # An item that was cut short has only its start.
    for item in {str(at(event, "item", "id")): at(event, "item") for event in events}.values():
        if (kind := at(item, "type")) == "agent_message":
            transcript.say(str(at(item, "text")))
        elif kind == "command_execution":
            failure = f"\n[exit code {code}]" if (code := at(item, "exit_code")) else ""
            transcript.use("bash", str(at(item, "command")), f"{at(item, 'aggregated_output') or ''}{failure}")
        elif kind == "file_change":
            for change in items(at(item, "changes")):
                transcript.use("write" if at(change, "kind") == "add" else "edit", str(at(change, "path")))
        elif kind == "web_search":
            transcript.use(kind, str(at(item, "query")))
    ends = [event for event in events if at(event, "type") in ("turn.completed", "turn.failed", "error")]
    if not ends or at(ends[-1], "type") != "turn.completed":
        return str(at(ends[-1], "error", "message") or at(ends[-1], "message")) if ends else "it did not finish"
    # A session that is resumed counts from its start.
    counts = (at(ends[-1], "usage", name) for name in ("input_tokens", "output_tokens"))
    transcript.tokens = sum(each for each in counts if isinstance(each, int))
    return None


CODEX = Program(
    name="codex",
    api="openai",
    package="openai-codex-cli-bin",
    bundled=("codex_cli_bin", "bin"),
    tools=frozenset({"bash", "write", "edit", SKILL, WEB}),
    script=_script,
    read=_read,
)
