"""Reads each provider's endpoint and credentials from the environment. The SDKs sign requests and refresh tokens."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from mergejudge.llm import identity

OPENAI_URL = "https://api.openai.com/v1"
AZURE_API_VERSION = "2025-04-01-preview"

_NO_JOB_TOKEN = "the job has no OIDC token. It needs the permission id-token: write, which a fork never gets"
_AWS_CREDENTIALS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_PROFILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
)

Environ = Mapping[str, str]


class NotSetUp(Exception):
    """A provider's settings are missing or invalid. The message names the variable."""


@dataclass(frozen=True)
class Account:
    sdk: str
    origin: str
    client: Callable[..., Any]  # takes the SDK's module, and the options that all of its clients have
    key: str = field(default="", repr=False)
    renews_tokens: bool = False
    has_credentials: bool = True  # False: the SDK will look for the machine's own


def account(provider: str, environ: Environ) -> Account:
    """Raises NotSetUp."""
    return _ACCOUNTS[provider](environ)


def _anthropic(environ: Environ) -> Account:
    url = _url(environ, "ANTHROPIC_BASE_URL") or "https://api.anthropic.com"
    key = _key(environ, "ANTHROPIC_API_KEY") or _key(environ, "ANTHROPIC_AUTH_TOKEN")
    if not key:
        if not environ.get("ANTHROPIC_FEDERATION_RULE_ID"):
            raise NotSetUp("set ANTHROPIC_API_KEY")
        _required(environ, "ANTHROPIC_ORGANIZATION_ID")
        if not identity.has_anthropic_token(environ):
            raise NotSetUp(_NO_JOB_TOKEN)

    def client(sdk: ModuleType, **options: Any) -> Any:
        workspace = environ.get("ANTHROPIC_WORKSPACE_ID", "").strip()
        headers = {"anthropic-workspace-id": workspace} if workspace else {}
        login = {"api_key": key} if key else {"credentials": identity.anthropic_credentials(environ)}
        return sdk.AsyncAnthropic(base_url=url, default_headers=headers, open_telemetry=False, **login, **options)

    return Account("anthropic", url, client, key, renews_tokens=not key)


def _bedrock(environ: Environ) -> Account:
    region = _required(environ, "AWS_REGION", "AWS_DEFAULT_REGION")
    url = _url(environ, "ANTHROPIC_BEDROCK_BASE_URL") or f"https://bedrock-runtime.{region}.amazonaws.com"

    def client(sdk: ModuleType, **options: Any) -> Any:
        return sdk.AsyncAnthropicBedrock(aws_region=region, base_url=url, **_cloud_options(sdk, environ), **options)

    return Account("anthropic", url, client, has_credentials=any(map(environ.get, _AWS_CREDENTIALS)))


def _vertex(environ: Environ) -> Account:
    project = _required(environ, "ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT")
    region = environ.get("CLOUD_ML_REGION", "").strip() or "global"
    url = _url(environ, "ANTHROPIC_VERTEX_BASE_URL")

    def client(sdk: ModuleType, **options: Any) -> Any:
        place = {"project_id": project, "region": region, "base_url": url or None}
        return sdk.AsyncAnthropicVertex(**place, **_cloud_options(sdk, environ), **options)

    has_credentials = bool(environ.get("GOOGLE_APPLICATION_CREDENTIALS"))
    return Account("anthropic", url or f"vertex {region}", client, has_credentials=has_credentials)


def _foundry(environ: Environ) -> Account:
    url = _url(environ, "ANTHROPIC_FOUNDRY_BASE_URL")
    url = url or f"https://{_required(environ, 'ANTHROPIC_FOUNDRY_RESOURCE')}.services.ai.azure.com/anthropic"
    key = _key(environ, "ANTHROPIC_FOUNDRY_API_KEY")

    def client(sdk: ModuleType, **options: Any) -> Any:
        login = _azure_login(environ, key, "https://ai.azure.com/.default")
        return sdk.AsyncAnthropicFoundry(base_url=url, **_cloud_options(sdk, environ), **login, **options)

    return Account("anthropic", url, client, has_credentials=bool(key) or _has_azure_login(environ))


def _openai(environ: Environ) -> Account:
    url = _url(environ, "OPENAI_BASE_URL") or OPENAI_URL
    key = _key(environ, "OPENAI_API_KEY")
    if not key:
        raise NotSetUp("set OPENAI_API_KEY")

    def client(sdk: ModuleType, **options: Any) -> Any:
        return sdk.AsyncOpenAI(api_key=key, base_url=url, **options)

    return Account("openai", url, client, key)


def _azure(environ: Environ) -> Account:
    _required(environ, "AZURE_OPENAI_ENDPOINT")
    url = _url(environ, "AZURE_OPENAI_ENDPOINT").removesuffix("/v1").removesuffix("/openai")
    key = _key(environ, "AZURE_OPENAI_API_KEY")
    token = _key(environ, "AZURE_OPENAI_AD_TOKEN")
    login = partial(_azure_login, environ, key, "https://cognitiveservices.azure.com/.default")

    def client(sdk: ModuleType, **options: Any) -> Any:
        version = environ.get("OPENAI_API_VERSION") or AZURE_API_VERSION
        options |= {"azure_ad_token": token} if token and not key else login()
        return sdk.AsyncAzureOpenAI(azure_endpoint=url, api_version=version, **_cloud_options(sdk, environ), **options)

    return Account("openai", url, client, has_credentials=bool(key or token) or _has_azure_login(environ))


def _cloud_options(sdk: ModuleType, environ: Environ) -> dict[str, Any]:
    """The SDKs send custom headers to every host. Those meant for the vendor's own API must not reach a cloud."""
    vendor = sdk.__name__.upper()
    uses_vendor_api = any(environ.get(f"{vendor}_{name}") for name in ("API_KEY", "AUTH_TOKEN", "BASE_URL"))
    lines = environ.get(f"{vendor}_CUSTOM_HEADERS", "").splitlines() if uses_vendor_api else []
    withheld = {line.partition(":")[0].strip(): sdk.omit for line in lines if ":" in line}
    options: dict[str, Any] = {"default_headers": withheld}
    if vendor == "ANTHROPIC":
        options["open_telemetry"] = False
    return options


def _has_azure_login(environ: Environ) -> bool:
    if identity.azure_job_token_is_missing(environ):
        raise NotSetUp(_NO_JOB_TOKEN)
    return identity.has_azure_login(environ)


def _azure_login(environ: Environ, key: str, scope: str) -> dict[str, Any]:
    return {"api_key": key} if key else {"azure_ad_token_provider": identity.azure_tokens(environ, scope)}


def _required(environ: Environ, *names: str) -> str:
    for name in names:
        if value := environ.get(name, "").strip():
            return value
    raise NotSetUp(f"set {names[0]}")


def _key(environ: Environ, name: str) -> str:
    key = environ.get(name, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise NotSetUp(f"{name} holds a line break or another character that is not valid in a key")
    return key


def _url(environ: Environ, name: str) -> str:
    written = environ.get(name, "")
    try:
        url = urlsplit(written)
        is_valid = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and written.isprintable()
    except ValueError:
        is_valid = False
    if written and not is_valid:
        raise NotSetUp(f"{name} is not an http or https URL")
    return written.rstrip("/")


_ACCOUNTS = {
    "anthropic": _anthropic,
    "bedrock": _bedrock,
    "vertex": _vertex,
    "foundry": _foundry,
    "openai": _openai,
    "azure": _azure,
}
