"""The clouds' fronts for the fake models, and the services that hand out their tokens."""

import base64
import itertools
import json
import re
import struct
import zlib
from urllib.parse import parse_qs, unquote, urlsplit

from tests.fakes.models import KEY, FakeModels
from tests.fakes.server import Response, require

JOB_SECRET = "dummy-job-request-token"
AWS = {
    "AWS_ACCESS_KEY_ID": "DUMMYACCESSKEYID",
    "AWS_SECRET_ACCESS_KEY": "dummy-aws-secret",
    "AWS_SESSION_TOKEN": "dummy-aws-session",
}
ROUTES = {
    "bedrock": r"/model/(?P<model>[^/]+)/invoke(?P<stream>-with-response-stream)?",
    "vertex": r"/projects/shop/locations/global/publishers/anthropic/models/(?P<model>.+):(streamR|r)awPredict",
    "foundry": r"/anthropic/v1/messages",
    "azure": r"/openai(/deployments/[^/]+)?(?P<api>/chat/completions|/responses)",
    "anthropic": r"/v1/messages",
}


class FakeClouds(FakeModels):
    """It is the proxy for every other host too, and notes what asks for one."""

    def __init__(self):
        super().__init__()
        self.lifetime = 3600
        self.tokens = []  # that it has handed out, and still takes
        self.audiences = []
        self.headers = []
        self.strays = []
        self._numbers = itertools.count(1)
        self._job_tokens = {}

    @property
    def job(self):
        """The variables of a job with id-token: write."""
        proxies = {"HTTPS_PROXY": self.url, "HTTP_PROXY": self.url, "NO_PROXY": "127.0.0.1"}
        request = {"URL": f"{self.url}/oidc?api-version=2.0", "TOKEN": JOB_SECRET}
        return proxies | {f"ACTIONS_ID_TOKEN_REQUEST_{name}": value for name, value in request.items()}

    def handle(self, method, path, headers, body):
        if not path.startswith("/"):
            self.strays.append(path)
        url = urlsplit(path)
        query = {name: value for name, [value] in parse_qs(url.query).items()}
        if url.path == "/oidc":
            return self._job_token(query, headers)
        if url.path.endswith("openid-configuration"):
            tenant = f"https://{headers['host']}/tenant"
            ends = {"token_endpoint": f"{tenant}/token", "authorization_endpoint": f"{tenant}/authorize"}
            return Response(200, ends | {"issuer": f"{tenant}/v2.0"})
        if url.path.endswith("/token"):
            return self._exchange(body if isinstance(body, dict) else _form(body))
        for cloud, pattern in ROUTES.items():
            if route := re.fullmatch(pattern, unquote(url.path)):
                require(cloud != "azure" or "api-version" in query, "api-version is required", 404)
                return self._call(cloud, route.groupdict(), headers, body)
        return Response(404, {})

    def _job_token(self, query, headers):
        require(headers["authorization"] == f"Bearer {JOB_SECRET}" and query["api-version"], "Bad request", 403)
        token = f"eyJhbGc.job-{next(self._numbers)}.signature"
        self._job_tokens[token] = query["audience"]
        return Response(200, {"value": token})

    def _exchange(self, fields):
        given = fields.get("assertion") or fields.get("client_assertion") or fields.get("subject_token")
        require(given in self._job_tokens, f"The token {given} is unknown, or was used before", 400)
        self.audiences.append(self._job_tokens.pop(given))
        self.tokens.append(f"short-lived-token-{next(self._numbers)}")
        return Response(200, {"access_token": self.tokens[-1], "expires_in": self.lifetime, "token_type": "Bearer"})

    def _call(self, cloud, route, headers, body):
        self.headers.append(headers)
        login = headers.get("api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        is_signed = re.match(rf"AWS4-HMAC-SHA256 Credential={AWS['AWS_ACCESS_KEY_ID']}/\d+/eu-west-1/bedrock/", login)
        require(login in (KEY, *self.tokens) or (cloud == "bedrock" and is_signed), f"Invalid token {login}", 401)
        if model := route.get("model"):
            require("model" not in body and body.pop("anthropic_version", None), "The model belongs in the path")
            body["model"] = model
        if cloud == "bedrock":
            require("stream" not in body, "stream: Extra inputs are not permitted")
            require("context_management" not in body, "context_management: Extra inputs are not permitted")
            body["stream"] = bool(route["stream"])
        accepted = {"authorization": f"Bearer {KEY}", "anthropic-version": "any"}
        answer = super().handle("POST", f"/v1{route.get('api') or '/messages'}", accepted, body)
        if route.get("stream") and answer.status == 200:
            frames = b"".join(map(_aws_frame, re.findall(rb"^data: (.*)", answer.body, re.MULTILINE)))
            return Response(200, frames, {"content-type": "application/vnd.amazon.eventstream"})
        return answer


def _form(body):
    return {name: value for name, [value] in parse_qs(body.decode()).items()}


def _aws_frame(event):
    fields = {b":event-type": b"chunk", b":content-type": b"application/json", b":message-type": b"event"}
    headers = b"".join(bytes([len(k)]) + k + struct.pack(">BH", 7, len(v)) + v for k, v in fields.items())
    payload = json.dumps({"bytes": base64.b64encode(event).decode()}).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))
