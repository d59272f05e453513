"""Finds the passwords of registries and proxies, so that they can be masked like API keys."""

import base64
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mergejudge.sandbox.proxies import proxies_in


def sandbox_secrets(environ: Mapping[str, str]) -> list[str]:
    """Reads only variables and files: it runs no credential helper and imports no SDK."""
    found = [secret for proxy in proxies_in(environ).values() for secret in proxy.secrets]
    for entry in docker_config(environ)["auths"].values():
        found += [entry.get("auth", ""), entry.get("identitytoken", "")]
        with suppress(ValueError):
            found.append(base64.b64decode(entry.get("auth", "")).decode().partition(":")[2])
    return list(filter(None, found))


def docker_config(environ: Mapping[str, str]) -> dict[str, Any]:
    """The logins that `docker login` saved. An unreadable file counts as having none."""
    folder = environ.get("DOCKER_CONFIG") or f"{environ.get('HOME', '')}/.docker"
    file = Path(environ.get("MERGEJUDGE_DOCKER_CONFIG") or f"{folder}/config.json")
    try:
        config = json.loads(file.read_bytes())
        entries = (config.get("auths") or {}).items()
        auths = {name: {key: str(value) for key, value in entry.items() if value} for name, entry in entries}
        return {
            "auths": auths,
            "credsStore": config.get("credsStore"),
            "credHelpers": {**(config.get("credHelpers") or {})},
        }
    except (OSError, ValueError, AttributeError, TypeError):
        return {"auths": {}}
