"""Lists the secrets in the runner's environment, so that they can be masked."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path

from mergejudge.core.masking import Mask
from mergejudge.sandbox.secrets import sandbox_secrets

KEY_VARIABLES = {"anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "openai": ("OPENAI_API_KEY",)}
_OTHER_VARIABLES = (
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "ANTHROPIC_IDENTITY_TOKEN",
    "AWS_ACCESS_KEY_ID",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AZURE_CLIENT_SECRET",
    "AZURE_OPENAI_AD_TOKEN",
    "AZURE_OPENAI_API_KEY",
    "GITHUB_TOKEN",
    "HF_TOKEN",
    "MERGEJUDGE_CACHE_SECRET",
)
_FILE_VARIABLES = (
    "ANTHROPIC_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AZURE_FEDERATED_TOKEN_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
)


def credential_files(environ: Mapping[str, str]) -> list[Path]:
    return [Path(environ[name]).resolve() for name in _FILE_VARIABLES if environ.get(name)]


def mask_for(environ: Mapping[str, str], passed: Iterable[str] = ()) -> Mask:
    keys = [environ.get(name, "") for name in chain(*KEY_VARIABLES.values(), _OTHER_VARIABLES)]
    for provider in KEY_VARIABLES:
        headers = environ.get(f"{provider.upper()}_CUSTOM_HEADERS", "").splitlines()
        keys += [line.partition(":")[2].strip() for line in headers]
    for file in credential_files(environ):
        with suppress(OSError):
            keys.append(file.read_text(encoding="utf-8", errors="replace"))
    return Mask([*keys, *sandbox_secrets(environ)], [environ.get(name, "") for name in passed])
