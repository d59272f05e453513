"""GitHub's API and git service, with the limits that its specification leaves out."""

import base64
import itertools
import json
import os
import re
import subprocess
from functools import cache
from urllib.parse import parse_qs, unquote, urlsplit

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
    if (spec := _specification()) and not re.search(
        r"/actions/|/matching-refs/|/issues/\d+$|/statuses/\w+$" if method == "GET" else "/actions/", path
    ):  # the subset at hand lacks these
        matching = [ops for name, ops in spec["paths"].items() if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", name), path)]
        operation = next((ops[method.lower()] for ops in matching if method.lower() in ops), None)
        require(operation, f"no operation {method} {path}", 404)
        if body is not None:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            schema = {key: value for key, value in schema.items() if key != "discriminator"}
            for error in OAS30Validator({**schema, "components": spec["components"]}).iter_errors(body):
                raise Refused(422, error.message[:300])


def person(login):
    return {"login": login, "type": "User"}


class FakeGitHub(Server):
    def __init__(self):
        self.comments, self.checks, self.statuses, self.requests = [], [], [], []
        self.pulls, self.runs, self.reruns = {}, [], []
        self.permissions = {"maintainer": "write", "author": "write"}
        self.issues, self.reviews = {}, []
        self.actions = set()  # OWNER/REPO@REF of public ones
        self.busy_polls = 0
        self.user = BOT
        self.read_only = False
        self.origin = None  # a Repo
        self.faults = []  # (method, a part of the path, the response, whether the request takes effect all the same)
        self._ids = itertools.count(1)

    @property
    def api_url(self):
        return f"{self.url}/api/v3"  # as on GitHub Enterprise Server

    def add_comment(self, body, user, pull=7, **fields):
        when = "2026-01-01T00:00:00Z"
        own = {"id": next(self._ids), "pull": pull, "body": body, "user": user, "created_at": when, "updated_at": when}
        self.comments.append(own | {"author_association": "NONE", "performed_via_github_app": None} | fields)
        return self.comments[-1]

    def add_pull(self, head, base, number=7, fork=False, author="author"):
        self.pulls[number] = {
            "number": number,
            "title": "Add a greeting",
            "body": None,
            "merged_at": None,
            "updated_at": "2026-01-01T00:00:00Z",
            "user": {"login": author, "type": "Bot" if "[bot]" in author else "User"},
            "head": {"sha": head, "ref": "topic", "repo": {"full_name": "stranger/shop" if fork else REPOSITORY}},
            "base": {"sha": base, "ref": "main", "repo": {"full_name": REPOSITORY}},
        }
        return self.pulls[number]

    def edit_pull(self, number=7, **fields):
        """Events that were sent before keep their copy."""
        self.pulls[number] = self.pulls[number] | {"updated_at": "2026-01-02T00:00:00Z"} | fields

    def fail(self, method, part, status, times=1, headers=None, takes_effect=False):
        self.faults += [(method, part, Response(status, {"message": "Trouble"}, headers or {}), takes_effect)] * times

    @property
    def ours(self):
        return [each["body"] for each in self.comments if each["user"] == self.user]

    def handle(self, method, target, headers, body):
        path, query = unquote(urlsplit(target).path), urlsplit(target).query
        if not path.startswith("/api/v3/"):
            return self._serve_git(method, path, query, headers, body)
        path = path.removeprefix("/api/v3")
        self.requests.append((method, path))
        if found := re.fullmatch(rf"/repos/(?!{REPOSITORY}/)([^/]+/[^/]+)/commits/(.+)", path):
            return self._action_commit(*found.groups())
        require(headers.get("authorization") in (f"token {TOKEN}", f"Bearer {TOKEN}"), "Bad credentials", 401)
        _validate(method, path, body)
        require(method == "GET" or not self.read_only, "Resource not accessible by integration", 403)
        fault = next((each for each in self.faults if each[0] == method and each[1] in path), None)
        if fault:
            self.faults.remove(fault)
        if fault and not fault[3]:
            return fault[2]
        parts = path.removeprefix(f"/repos/{REPOSITORY}/").split("/")
        answer = (
            self._read(parts, {k: v[0] for k, v in parse_qs(query).items()})
            if method == "GET"
            else self._write(method, parts, body)
        )
        return fault[2] if fault else Response(201 if method == "POST" else 200, answer)

    def _action_commit(self, repository, ref):
        require(any(each.startswith(f"{repository}@") for each in self.actions), "Not Found", 404)
        require(f"{repository}@{ref}" in self.actions, f"No commit found for SHA: {ref}", 422)
        return Response(200, {"sha": "a" * 40})

    def _read(self, parts, query):
        match parts:
            case ["", "user"]:
                require(self.user["type"] == "User", "Resource not accessible by integration", 403)
                return self.user
            case ["issues", number, "comments"]:
                return _page([each for each in self.comments if each["pull"] == int(number)], query)
            case ["commits", sha, "check-runs"]:
                return {"check_runs": _page([each for each in reversed(self.checks) if each["head_sha"] == sha], query)}
            case ["statuses", sha]:
                return _page([each for each in reversed(self.statuses) if each["sha"] == sha], query)
            case ["commits", sha, "pulls"]:
                return [each for each in self.pulls.values() if each.get("merge_commit_sha") == sha]
            case ["pulls", number] if int(number) in self.pulls:
                return self.pulls[int(number)]
            case ["issues", number] if int(number) in self.issues:
                return self.issues[int(number)]
            case ["pulls", number, "files"]:
                return _page(
                    [{"filename": name, "patch": patch} for name, patch in self._diffs(int(number)).items()], query
                )
            case ["pulls", _, "reviews"]:
                return _page(self.reviews, query)
            case ["collaborators", login, "permission"]:
                return {"permission": self.permissions.get(login, "read")}
            case ["compare", span]:
                base, head = span.split("...")
                lines = map(
                    str.split, self.origin.git("rev-list", "--reverse", "--parents", f"{base}..{head}").splitlines()
                )
                commits = [{"sha": sha, "parents": [{"sha": each} for each in parents]} for sha, *parents in lines]
                return {"merge_base_commit": {"sha": self.origin.git("merge-base", base, head)}, "commits": commits}
            case ["git", "matching-refs", *prefix]:
                refs = map(str.split, self.origin.git("show-ref").splitlines())
                wanted = "/".join(["refs", *prefix])
                return [{"ref": ref, "object": {"sha": sha}} for sha, ref in refs if ref.startswith(wanted)]
            case ["actions", "workflows", file, "runs"]:
                if self.busy_polls:
                    self.busy_polls -= 1
                    return {
                        "workflow_runs": [{**run, "status": "in_progress", "conclusion": None} for run in self.runs]
                    }
                wanted = (file, query["head_sha"], query["event"])
                return {"workflow_runs": [r for r in self.runs if (r["file"], r["head_sha"], r["event"]) == wanted]}
        raise Refused(404, "Not Found")

    def _write(self, method, parts, body):
        match method, parts:
            case "POST", ["issues", number, "comments"]:
                return self.add_comment(_comment_body(body), self.user, int(number))
            case "PATCH", ["issues", "comments", id_]:
                _by_id(self.comments, id_)["body"] = _comment_body(body)
            case "DELETE", ["issues", "comments", id_]:
                self.comments.remove(_by_id(self.comments, id_))
            case "POST", ["check-runs"]:
                require(re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", body["head_sha"]), "No commit found for SHA", 422)
                self.checks.append(self._updated({"id": next(self._ids), "annotations": []}, body))
            case "PATCH", ["check-runs", id_]:
                self._updated(_by_id(self.checks, id_), body)
            case "POST", ["pulls", number, "reviews"]:
                for comment in body["comments"]:
                    spans = re.findall(
                        r"^@@ \S+ \+(\d+),?(\d*)", self._diffs(int(number)).get(comment["path"], ""), re.M
                    )
                    first, last = comment.get("start_line", comment["line"]), comment["line"]
                    in_a_hunk = any(int(at) <= first and last < int(at) + int(size or 1) for at, size in spans)
                    require(in_a_hunk and comment.get("start_line", 0) < last, "Line could not be resolved", 422)
                self.reviews.append({**body, "user": self.user})
            case "POST", ["statuses", sha]:
                text = body["description"]
                require(len(text) <= 140 and max(map(ord, text)) < 0x10000, "description is invalid", 422)
                self.statuses.append({"sha": sha, **body})
            case "POST", ["actions", "runs", id_, "rerun-failed-jobs"]:
                self.reruns.append(_by_id(self.runs, id_)["id"])
            case _:
                raise Refused(404, "Not Found")
        return {}

    def _diffs(self, number):
        span = f"{self.pulls[number]['base']['sha']}...{self.pulls[number]['head']['sha']}"
        names = self.origin.git("diff", "--name-only", span).splitlines()
        return {name: "@@" + self.origin.git("diff", span, "--", name).partition("\n@@")[2] for name in names}

    def _updated(self, check, body):
        output = body["output"]
        require(self.user["type"] == "Bot", "You must authenticate via a GitHub App.", 403)
        require(body.get("status") != "completed" or "conclusion" in body, "a conclusion is required", 422)
        require(all(len(output[key].encode()) <= 65_535 for key in ("summary", "text")), "exceeds 65535 bytes", 422)
        require(len(output.get("annotations", [])) <= 50, "too many annotations", 422)
        check |= body
        check["annotations"] += output.get("annotations", [])
        return check

    def _serve_git(self, method, path, query, headers, body):
        login = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
        require(self.origin and path.startswith(f"/{REPOSITORY}/") and "/releases/" not in path, "Not Found", 404)
        require(headers.get("authorization") == f"Basic {login}", "Bad credentials", 401)
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": self.origin.path,
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": headers.get("git-protocol", ""),
            "PATH_INFO": path.removeprefix(f"/{REPOSITORY}"),
            "QUERY_STRING": query,
            "REQUEST_METHOD": method,
            "CONTENT_TYPE": headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": headers.get("content-encoding", ""),
        }
        answer = subprocess.run(["git", "http-backend"], input=body or b"", env=env, capture_output=True).stdout
        head, _, content = answer.partition(b"\r\n\r\n")
        return Response(200, content, {"content-type": re.search(rb"Content-Type: (\S+)", head)[1].decode()})


def _page(items, query):
    size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
    return items[size * (page - 1) : size * page]


def _by_id(items, id_):
    found = [each for each in items if each["id"] == int(id_)]
    require(found, "Not Found", 404)
    return found[0]


def _comment_body(body):
    require(len(body["body"]) <= 65_536, "Body is too long (maximum is 65536 characters)", 422)
    return body["body"]
