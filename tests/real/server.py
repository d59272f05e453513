"""llama.cpp's server on loopback, and the requests that its log shows."""

import json
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support import clean_env, wait_until

MODEL = "smollm2"
KEY = "dummy-key"
OPTIONS = {
    "--host": "127.0.0.1",
    "--port": 0,  # any free one
    "--api-key": KEY,
    "--alias": MODEL,
    "--chat-template-file": Path(__file__).with_name("chat.jinja"),
    "--ctx-size": 2048,  # also ends a reply that goes round in circles
    "--parallel": 1,
    "--temp": 0,
}
_REQUEST = re.compile(r"done request: POST (/v1/[\w/]+) .*\n(?:.*\n)*?.* request: +(\{.*\})\n")


class LlamaServer:
    def __init__(self, url, log):
        self._url, self._log = url, log
        self._read_from = 0

    def env(self, provider):
        url = self._url if provider == "anthropic" else f"{self._url}/v1"
        return {f"{provider.upper()}_API_KEY": KEY, f"{provider.upper()}_BASE_URL": url}

    def new_requests(self):
        """The path and body of each request since the last call."""
        text = self._log.read_text(errors="replace")
        new, self._read_from = text[self._read_from :], len(text)
        return [(path, json.loads(body)) for path, body in _REQUEST.findall(new)]


@contextmanager
def serving(weights, folder):
    log = folder / "server.log"
    options = [str(word) for option in OPTIONS.items() for word in option]
    command = ["llama-server", "--model", weights, "--offline", "--verbose", *options]
    env = clean_env(folder) | {"OMP_WAIT_POLICY": "passive"}  # spinning threads crawl on a busy machine
    with log.open("wb") as output, subprocess.Popen(command, env=env, stdout=output, stderr=output) as process:

        def url():
            text = log.read_text(errors="replace")
            assert process.poll() is None, f"llama-server ended:\n{text[-2000:]}"
            return re.search(r"server is listening on (\S+)\n", text)

        try:
            yield LlamaServer(wait_until(url, 300)[1], log)
        finally:
            process.kill()
