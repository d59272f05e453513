"""GitHub's checks and comments, with the limits that its specification leaves out."""

import json
import re
from functools import cache
from urllib.parse import parse_qs, urlsplit

from openapi_schema_validator import OAS30Validator

from tests.fakes.server import Refused, Response, Server, require
from tests.support import SHARED

TOKEN = "dummy-token-0123456789"
REPOSITORY = "acme/shop"
BOT = {"login": "github-actions[bot]", "type": "Bot"}


@cache
def _specification():
    file = SHARED / "github/openapi-subset.json"
    return json.loads(file.read_bytes()) if file.exists() else None


def _validate(method, path, body):
    """Against GitHub's own description of its API, where that is at hand."""
    if spec := _specification():
        matching = [ops for name, ops in spec["paths"].items() if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", name), path)]
        operation = next((ops[method.lower()] for ops in matching if method.lower() in ops), None)
        require(operation, f"no operation {method} {path}", 404)
        if body is not None:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            schema = {key: value for key, value in schema.items() if key != "discriminator"}
            for error in OAS30Validator({**schema, "components": spec["components"]}).iter_errors(body):
                raise Refused(422, error.message[:300])


class FakeGitHub(Server):
    def __init__(self):
        self.comments, self.checks, self.requests = [], [], []
        self.user = BOT
        self.read_only = False
        self.failing_writes = None

    def add_comment(self, body, user):
        number = len(self.comments) + 1
        url = f"{self.url}/repos/{REPOSITORY}/issues/comments/{number}"
        self.comments.append({"id": number, "url": url, "body": body, "user": user})
        return self.comments[-1]

    def handle(self, method, target, headers, body):
        path, query = urlsplit(target).path, {key: v[0] for key, v in parse_qs(urlsplit(target).query).items()}
        self.requests.append((method, path))
        require(headers.get("authorization") in (f"token {TOKEN}", f"Bearer {TOKEN}"), "Bad credentials", 401)
        _validate(method, path, body)
        if path == "/user":
            return Response(200, self.user) if self.user["type"] == "User" else Response(403, {"message": "No."})
        if method != "GET":
            require(not self.read_only, "Resource not accessible by integration", 403)
            require(not self.failing_writes, "Bad gateway", self.failing_writes)
        match method, path.removeprefix(f"/repos/{REPOSITORY}/").split("/"):
            case "GET", ["issues", _, "comments"]:
                return self._page(path, query)
            case "POST", ["issues", _, "comments"]:
                return Response(201, self.add_comment(_comment_body(body), self.user))
            case "PATCH", ["issues", "comments", number]:
                self.comments[int(number) - 1]["body"] = _comment_body(body)
                return Response(200, self.comments[int(number) - 1])
            case "GET", ["commits", sha, "check-runs"]:
                found = [each for each in self.checks if (each["head_sha"], each["name"]) == (sha, query["check_name"])]
                return Response(200, {"total_count": len(found), "check_runs": found})
            case "POST", ["check-runs"]:
                require(re.fullmatch("[0-9a-f]{40}", body["head_sha"]), "No commit found for SHA", 422)
                number = len(self.checks) + 1
                self.checks.append({"id": number, "url": f"{self.url}{path}/{number}", **self._check_fields(body)})
                return Response(201, self.checks[-1])
            case "PATCH", ["check-runs", number]:
                self.checks[int(number) - 1] |= self._check_fields(body)
                return Response(200, self.checks[int(number) - 1])
        raise Refused(404, "Not Found")

    def _page(self, path, query):
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        more = {"link": f'<{self.url}{path}?per_page={size}&page={page + 1}>; rel="next"'}
        return Response(
            200, self.comments[size * (page - 1) : size * page], more if self.comments[size * page :] else {}
        )

    def _check_fields(self, body):
        require(self.user["type"] == "Bot", "You must authenticate via a GitHub App.", 403)
        require(body.get("status") != "completed" or "conclusion" in body, "a conclusion is required", 422)
        require(len(body["output"]["summary"].encode()) <= 65_535, "summary exceeds 65535 bytes", 422)
        return body


def _comment_body(body):
    require(len(body["body"]) <= 65_536, "Body is too long (maximum is 65536 characters)", 422)
    return body["body"]
