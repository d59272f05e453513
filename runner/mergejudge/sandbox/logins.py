"""Gives the Docker SDK the logins that `docker login` saved. Only the engine sees them, and never in a fork's run."""

import json
import os
import re
import subprocess
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from docker import auth

from mergejudge.core.masking import Mask
from mergejudge.sandbox.secrets import docker_config

HELPER_TIMEOUT = 60
_REFUSED = re.compile(r"denied|unauthori[sz]ed|authenticat|credentials|forbidden|docker login", re.IGNORECASE)


class Logins(auth.AuthConfig):  # type: ignore[misc]  # the SDK has no types
    is_empty = False  # else the SDK reads the user's file by itself

    def __init__(self, environ: Mapping[str, str], *, untrusted: bool) -> None:
        """An untrusted run gets no logins, because a fork could name any private image and print its contents."""
        config = {"auths": {}} if untrusted else docker_config(environ)
        entries = config["auths"]
        config["auths"] = {}
        for name, entry in entries.items():
            with suppress(ValueError):
                config["auths"] |= self.parse_auth({name: entry})
        super().__init__(config)
        self._environ = dict(environ)
        self._untrusted = untrusted
        self._from_helpers: dict[str, dict[str, str]] = {}
        self._secrets: list[str] = []
        self._failed_helper = ""
        self._asking = threading.Lock()

    def resolve_authconfig(self, registry: str | None = None) -> Any:
        """A credential helper that fails is skipped, because a public image needs no login."""
        server = auth.INDEX_URL if not registry or registry == auth.INDEX_NAME else registry
        helper = self.get_credential_store(registry)
        login = self._ask(str(helper), server) if helper else None
        if login:
            self._from_helpers[server] = login
            return login
        return auth.AuthConfig({"auths": self.auths}).resolve_authconfig(registry)

    def prepare(self, images: Iterable[str]) -> None:
        """Gets the logins for just these images before a build. gcloud's helper alone is set up for dozens."""
        for registry in dict.fromkeys(auth.split_repo_name(image)[0] for image in images):
            self.resolve_authconfig(auth.resolve_index_name(registry))

    def get_all_credentials(self) -> dict[str, Any]:
        return {**{name: login for name, login in self.auths.items() if login}, **self._from_helpers}

    def masked(self, text: str) -> str:
        """Hides the helpers' secrets. The run's mask lacks them, because it is made before any helper is asked."""
        return Mask(self._secrets)(text)

    def advice(self, error: str) -> str:
        """The next step, to append to the reason why an image could not be pulled."""
        if not _REFUSED.search(error):
            return ""
        if self._untrusted:
            return ". Untrusted code gets no registry login: if that code may see the image, pull it in an earlier step"
        detail = f" (docker-credential-{self._failed_helper} gave no login)" if self._failed_helper else ""
        return f". If it is private, run docker login first{detail}"

    def _ask(self, helper: str, server: str) -> dict[str, str] | None:
        with self._asking, suppress(OSError, ValueError, LookupError, TypeError, subprocess.TimeoutExpired):
            answer = json.loads(self._run(helper, server))
            user = str(answer["Username"])
            secret = str(answer["Secret"])
            self._secrets.append(secret)
            login = {"identitytoken": secret} if user == auth.TOKEN_USERNAME else {"username": user, "password": secret}
            return {**login, "serveraddress": server}
        self._failed_helper = helper
        return None

    def _run(self, helper: str, server: str) -> bytes:
        if not re.fullmatch(r"[\w.-]+ [\w.:/\[\]-]+", f"{helper} {server}", re.ASCII):
            return b""
        if pipes := self._environ.get("MERGEJUDGE_DOCKER_HELPERS"):
            return _ask_the_host(Path(pipes), f"{helper} {server}\n")
        command = [f"docker-credential-{helper}", "get"]
        return subprocess.run(
            command, input=server.encode(), capture_output=True, env=self._environ, timeout=HELPER_TIMEOUT
        ).stdout


def _ask_the_host(pipes: Path, question: str) -> bytes:
    """In the action the helpers are outside our container, where action/docker.sh runs them."""
    # Opened without blocking, so that we do not hang if that script has exited.
    with os.fdopen(os.open(pipes / "questions", os.O_WRONLY | os.O_NONBLOCK), "w") as questions:
        questions.write(question)
    with os.fdopen(os.open(pipes / "answers", os.O_RDONLY | os.O_NONBLOCK), "rb") as answers:
        os.set_blocking(answers.fileno(), True)
        return answers.readline()
