"""Builds an image from a Dockerfile, and tells a broken Dockerfile from an outage. Builds get a network, no secrets."""

import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import docker

from mergejudge.core.errors import Blocked, Unexplained
from mergejudge.core.text import one_line, some
from mergejudge.sandbox.archive import packed
from mergejudge.sandbox.base import Capture
from mergejudge.sandbox.container import engine_call
from mergejudge.sandbox.dockerfile import Dockerfile, platform_args
from mergejudge.sandbox.logins import Logins
from mergejudge.sandbox.stack import Build, ServiceFailed

_DOCKERFILE = ".mergejudge.Dockerfile"
_NEEDS_BUILDKIT = re.compile(r"requires BuildKit|unsupported modifier", re.IGNORECASE)
_USE_BUILDKIT = "Build it in an earlier step, and set image to its name"
_OUTAGE = re.compile(
    r"Temporary failure|Could not resolve|Name or service not known|Network is unreachable|timed out|i/o timeout"
    r"|Connection (reset|refused)|EAI_AGAIN|ETIMEDOUT|ECONNRESET|ENOTFOUND|CERTIFICATE_VERIFY_FAILED|No space left"
    r"|Too Many Requests|Service Unavailable|Bad Gateway|pull access denied|invalid from flag|non-zero code: 137"
    r"|Proxy Authentication Required|ProxyError",
    re.IGNORECASE,
)


class Builder:
    def __init__(self, api: Any, build: Build, what: str, logins: Logins, proxies: Mapping[str, str]) -> None:
        self._api = api
        self._build = build
        self._what = what
        self._logins = logins
        # A Compose file sees none of the runner's variables, so an argument set to ${HTTP_PROXY} is empty.
        self._args = {**build.args, **{name: url for name, url in proxies.items() if not build.args.get(name)}}
        self._output = Capture()
        self._step = ""
        self._abandoned = threading.Event()

    async def run(self, tag: str, labels: Mapping[str, str]) -> None:
        """Raises ServiceFailed or Blocked."""
        if not self._build.dockerfile:
            raise ServiceFailed(f"{self._what} has no Dockerfile")
        try:
            error = await engine_call(f"build {self._what}", self._run, tag, labels)
        except Blocked as error:
            raise Blocked(str(error), self._output.text()) from None
        finally:
            self._abandoned.set()
        if error is None:
            return
        error = self._logins.masked(error)
        output = f"{self._output.text()}\n{error}"
        cause = one_line(error, 300)
        if self._step.upper().startswith("FROM"):
            advice = self._logins.advice(error)
            raise Blocked(f"the image for {self._what} could not be pulled ({self._step}: {cause}){advice}", output)
        if _NEEDS_BUILDKIT.search(error) and not self._step.upper().startswith("RUN"):
            raise Blocked(f"{self._what} needs BuildKit for {self._build.file} ({cause}). {_USE_BUILDKIT}", output)
        if outage := _OUTAGE.search(output[-3000:]):
            raise Unexplained(f"{self._what} could not be built here ({outage[0]})", output)
        if self._build.lacks:
            raise Unexplained(
                f"{self._what} does not build, but it was built without {some(list(self._build.lacks))}", output
            )
        raise ServiceFailed(f"{self._what} does not build: {cause}", output)

    def _run(self, tag: str, labels: Mapping[str, str]) -> str | None:
        """Returns the engine's error message, or None if the image was built."""
        build = self._build
        engine = self._api.version()
        platform = {k: v for k, v in platform_args(engine["Os"], engine["Arch"]).items() if k in build.dockerfile}
        args = platform | self._args
        dockerfile = Dockerfile(build.dockerfile, args, build.target)
        if found := dockerfile.buildkit_feature():
            line, feature = found
            raise Blocked(f"{self._what} needs BuildKit for {feature} on line {line} of {build.file}. {_USE_BUILDKIT}")
        self._logins.prepare(dockerfile.images)
        text = dockerfile.for_the_classic_builder(list(platform), labels)
        with packed({**build.context, _DOCKERFILE: text.encode()}) as context:
            events = self._api.build(
                fileobj=context,
                custom_context=True,
                dockerfile=_DOCKERFILE,
                buildargs=args,
                target=build.target,
                tag=tag,
                nocache=True,  # another run could remove a shared layer
                rm=True,
                forcerm=True,
                decode=True,
                use_config_proxy=False,
            )
        try:
            for event in events:
                if "error" in event or self._abandoned.is_set():
                    return str(event.get("error"))
                self._record(event.get("stream", ""))
        except docker.errors.APIError as error:
            if not re.search(r"(?i)dockerfile|target", str(error.explanation)):
                raise
            return str(error.explanation)
        finally:
            with suppress(Exception):
                events.close()
        return None

    def _record(self, line: str) -> None:
        self._output.add(line.encode(errors="replace"))
        if step := re.match(r"Step \d+/\d+ : (.*)", line):
            self._step = step[1]
