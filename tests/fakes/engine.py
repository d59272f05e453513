"""As much of a Docker engine as it takes to see what it is asked. It pulls images, and refuses to build or run them."""

import base64
import io
import json
import re
import tarfile
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Built:
    dockerfile: str
    args: dict
    logins: dict


class FakeEngine:
    def __init__(self):
        self.images, self.pulls, self.builds = set(), {}, []
        self.passwords = {}  # of the private registries
        self.build_error = "the fake engine builds nothing"
        self.gateway = "127.0.0.1"

    def __enter__(self):
        engine = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
                path = re.sub(r"^/v[\d.]+", "", url.path)
                status, content = engine.handle(path, dict(parse_qsl(url.query)), self.headers, body)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(content).encode())

            do_GET = do_POST = do_DELETE = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.env = {"DOCKER_HOST": f"tcp://127.0.0.1:{self._server.server_port}", "NO_PROXY": "127.0.0.1"}
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def handle(self, path, query, headers, body):
        if path == "/images/create":
            return self._pull(query["fromImage"], _decoded(headers.get("X-Registry-Auth")))
        if path == "/build":
            with tarfile.open(fileobj=io.BytesIO(body)) as context:
                dockerfile = context.extractfile(query["dockerfile"]).read().decode()
            logins = _decoded(headers.get("X-Registry-Config"))
            self.builds.append(Built(dockerfile, json.loads(query.get("buildargs", "{}")), logins))
            return 200, {"error": self.build_error}
        if image := re.fullmatch(r"/images/(.+)/json", path):
            name = re.sub(r":[^/]*$", "", image[1])
            return (200, {"Id": name}) if name in self.images else (404, {"message": f"No such image: {name}"})
        answers = {
            "/version": {"ApiVersion": "1.44", "Os": "linux", "Arch": "arm64"},
            "/info": {},
            "/networks/bridge": {"IPAM": {"Config": [{"Subnet": "127.0.0.0/8", "Gateway": self.gateway}]}},
            "/volumes": {"Volumes": []},
            **{each: [] for each in ("/containers/json", "/networks", "/images/json")},
        }
        return (200, answers[path]) if path in answers else (500, {"message": "the fake engine runs nothing"})

    def _pull(self, name, login):
        self.pulls[name] = login
        if (password := self.passwords.get(name.partition("/")[0])) and password not in login.values():
            return 500, {"message": f"unauthorized: {login.get('password', 'nobody')} may not pull it"}
        self.images.add(name)
        return 200, {"status": "Downloaded"}


def _decoded(header):
    return json.loads(base64.urlsafe_b64decode(header)) if header else {}
