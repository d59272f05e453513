"""Logs in without a stored key, by exchanging the job's OIDC token for a provider's short-lived token."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from mergejudge.core.threads import in_thread
from mergejudge.llm.failures import CallFailed, Cause

TIMEOUT = 30

Environ = Mapping[str, str]


def has_anthropic_token(environ: Environ) -> bool:
    given = environ.get("ANTHROPIC_IDENTITY_TOKEN_FILE") or environ.get("ANTHROPIC_IDENTITY_TOKEN")
    return bool(given) or _has_job_token(environ)


def anthropic_credentials(environ: Environ) -> Any:
    from anthropic.lib.credentials import IdentityTokenFile, WorkloadIdentityCredentials

    def identity_token() -> str:
        if file := environ.get("ANTHROPIC_IDENTITY_TOKEN_FILE"):
            return IdentityTokenFile(file)()
        return environ.get("ANTHROPIC_IDENTITY_TOKEN") or _job_token(environ, "https://api.anthropic.com")

    return WorkloadIdentityCredentials(
        identity_token_provider=identity_token,
        federation_rule_id=environ["ANTHROPIC_FEDERATION_RULE_ID"],
        organization_id=environ["ANTHROPIC_ORGANIZATION_ID"],
        service_account_id=environ.get("ANTHROPIC_SERVICE_ACCOUNT_ID") or None,
        workspace_id=environ.get("ANTHROPIC_WORKSPACE_ID") or None,
    )


def azure_job_token_is_missing(environ: Environ) -> bool:
    """Whether the workflow names an Azure app that only the job's token can log in as, and the job has none."""
    has_another_way = environ.get("AZURE_CLIENT_SECRET") or environ.get("AZURE_FEDERATED_TOKEN_FILE")
    needs_it = environ.get("GITHUB_ACTIONS") and _names_an_app(environ) and not has_another_way
    return bool(needs_it) and not _has_job_token(environ)


def has_azure_login(environ: Environ) -> bool:
    return _logs_in_as_the_job(environ) or bool(environ.get("AZURE_CLIENT_SECRET"))


def azure_tokens(environ: Environ, scope: str) -> Callable[[], Awaitable[str]]:
    from azure.identity import ClientAssertionCredential, DefaultAzureCredential, get_bearer_token_provider

    credential = (
        ClientAssertionCredential(
            environ["AZURE_TENANT_ID"],
            environ["AZURE_CLIENT_ID"],
            partial(_job_token, environ, "api://AzureADTokenExchange"),
            disable_instance_discovery=True,  # the workflow names the authority, so it needs no validation
        )
        if _logs_in_as_the_job(environ)
        else DefaultAzureCredential()
    )
    return partial(in_thread, get_bearer_token_provider(credential, scope))


def _logs_in_as_the_job(environ: Environ) -> bool:
    return _names_an_app(environ) and _has_job_token(environ) and not environ.get("AZURE_CLIENT_SECRET")


def _names_an_app(environ: Environ) -> bool:
    return bool(environ.get("AZURE_TENANT_ID") and environ.get("AZURE_CLIENT_ID"))


def _has_job_token(environ: Environ) -> bool:
    return bool(environ.get("ACTIONS_ID_TOKEN_REQUEST_URL") and environ.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN"))


def _job_token(environ: Environ, audience: str) -> str:
    """Fetches a new token for each exchange, because one lasts only minutes and may be used only once."""
    import httpx2

    url = httpx2.URL(environ["ACTIONS_ID_TOKEN_REQUEST_URL"]).copy_set_param("audience", audience)
    headers = {"authorization": f"Bearer {environ['ACTIONS_ID_TOKEN_REQUEST_TOKEN']}"}
    try:
        return str(httpx2.get(url, headers=headers, timeout=TIMEOUT).raise_for_status().json()["value"])
    except httpx2.HTTPStatusError as error:
        status = error.response.status_code
        cause = CallFailed.from_status(status, "", {}).cause
        cause = Cause.ENDPOINT if cause is Cause.REQUEST else cause
        raise CallFailed(f"GitHub gave the job no OIDC token (HTTP {status})", cause) from None
    except (httpx2.HTTPError, ValueError, LookupError, TypeError) as error:
        raise CallFailed(f"GitHub gave the job no OIDC token ({type(error).__name__})", Cause.ERROR) from None
