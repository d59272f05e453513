"""For each way to log in: a model, and the variables that a team would set."""

import ipaddress
import json
import ssl
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.fakes.clouds import AWS, JOB_SECRET
from tests.fakes.models import KEY
from tests.fakes.server import Server

MODELS = {
    "anthropic by the job": "anthropic:claude-sonnet-5-5",
    "bedrock by a role": "bedrock:eu.anthropic.claude-haiku-4-5-20251001-v1:0",
    "bedrock by a key": "bedrock:global.anthropic.claude-sonnet-5-5",
    "vertex by the job": "vertex:claude-haiku-4-5@20251001",
    "foundry by a key": "foundry:claude-sonnet-5-5",
    "foundry by the job": "foundry:claude-sonnet-5-5",
    "azure by a key": "azure:gpt-6.2-sol",
    "azure by the job": "azure:gpt-4.1",
}


@contextmanager
def variables(login, clouds, folder):
    """Files with credentials go into `folder`."""
    provider, _, way = login.partition(" by ")
    own = {
        "anthropic": {"ANTHROPIC_FEDERATION_RULE_ID": "fdrl_1", "ANTHROPIC_ORGANIZATION_ID": "org-1"},
        "bedrock": {"AWS_REGION": "eu-west-1", "ANTHROPIC_BEDROCK_BASE_URL": clouds.url},
        "vertex": {"GOOGLE_CLOUD_PROJECT": "shop", "ANTHROPIC_VERTEX_BASE_URL": clouds.url},
        "foundry": {"ANTHROPIC_FOUNDRY_BASE_URL": f"{clouds.url}/anthropic"},
        "azure": {"AZURE_OPENAI_ENDPOINT": f"{clouds.url}/"},
    }[provider] | clouds.job
    keys = {"bedrock": "AWS_BEARER_TOKEN_BEDROCK", "foundry": "ANTHROPIC_FOUNDRY_API_KEY"}
    if way == "a key":
        yield own | {keys.get(provider, "AZURE_OPENAI_API_KEY"): KEY}
    elif provider == "anthropic":
        yield own | {"ANTHROPIC_BASE_URL": clouds.url}
    elif provider == "bedrock":
        yield own | AWS
    elif provider == "vertex":
        yield own | {"GOOGLE_APPLICATION_CREDENTIALS": _google_file(clouds, folder)}
    else:
        with _Entra(clouds, folder) as entra:
            app = {"AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": "app"}
            yield own | app | {"AZURE_AUTHORITY_HOST": f"https://127.0.0.1:{entra.port}", **entra.trust}


def _google_file(clouds, folder):
    """As Google's login action leaves it, in the workspace."""
    source = {
        "url": f"{clouds.url}/oidc?api-version=2.0&audience=google",
        "headers": {"Authorization": f"Bearer {JOB_SECRET}"},
        "format": {"type": "json", "subject_token_field_name": "value"},
    }
    credentials = {
        "type": "external_account",
        "audience": "google",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": f"{clouds.url}/v1/token",
        "credential_source": source,
    }
    (file := folder / "gha-creds-1.json").write_text(json.dumps(credentials))
    return str(file)


class _Entra(Server):
    """Microsoft's library talks to nothing but https."""

    def __init__(self, clouds, folder):
        self.handle = clouds.handle
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        name = x509.Name.from_rfc4514_string("CN=loopback")
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
        certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
        pem = serialization.Encoding.PEM
        private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        (file := folder.parent / "loopback.pem").write_bytes(certificate.public_bytes(pem) + private)
        self.trust = {"REQUESTS_CA_BUNDLE": str(file), "SSL_CERT_FILE": str(file)}
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(file)
