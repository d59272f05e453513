"""Runs inside the drivers' container, and controls Chromium for one scenario step.

Each line on stdin is an action, and is answered on stdout. The working directory holds the cookies, in curl's
format, and the local storage and URL that the previous step left.
"""

from __future__ import annotations

import base64
import json
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

_COOKIES = Path("cookies")
_STATE = Path("browser.json")
_HTTP_ONLY = "#HttpOnly_"


def _read_cookies() -> list[dict[str, Any]]:
    cookies = []
    for line in _COOKIES.read_text().splitlines():
        if line.count("\t") == 6:
            domain, _, path, secure, expires, name, value = line.split("\t")
            cookies.append(
                {
                    "name": name,
                    "value": value,
                    "path": path,
                    "secure": secure == "TRUE",
                    "expires": int(expires) or -1,
                    "domain": domain.removeprefix(_HTTP_ONLY),
                    "httpOnly": domain.startswith(_HTTP_ONLY),
                }
            )
    return cookies


def _cookie_line(cookie: dict[str, Any]) -> str:
    domain = cookie["domain"]
    fields = [
        _HTTP_ONLY + domain if cookie["httpOnly"] else domain,
        str(domain.startswith(".")).upper(),
        cookie["path"],
        str(cookie["secure"]).upper(),
        str(max(0, int(cookie["expires"]))),
        cookie["name"],
        cookie["value"],
    ]
    return "\t".join(fields) + "\n"


def _save(page: Any) -> None:
    state = page.context.storage_state()
    _COOKIES.write_text("".join(map(_cookie_line, state["cookies"])))
    _STATE.write_text(json.dumps({"origins": state["origins"], "url": page.url}))


def _act(page: Any, action: str, target: str, text: str, last_url: str) -> None:
    if action == "open":
        if not target.startswith(("http://", "https://")):
            raise ValueError("only an http or https URL can be opened")
        page.goto(target)
        return
    if page.url == "about:blank" and last_url.startswith("http"):
        page.goto(last_url)
    if action in ("click", "check", "uncheck", "hover"):
        getattr(page.locator(target), action)()
    elif action in ("fill", "select", "press"):
        getattr(page.locator(target or "body"), "select_option" if action == "select" else action)(text)
    elif action == "wait":
        page.locator(target).first.wait_for()
    elif action not in ("look", "screenshot"):
        raise ValueError("there is no such action")


def main() -> None:
    from playwright.sync_api import Error, sync_playwright

    def on_response(response: Any) -> None:
        if response.status >= 400:
            events.append(f"HTTP {response.status} from {response.url}")

    state = json.loads(_STATE.read_text()) if _STATE.exists() else {}
    events: list[str] = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        stored: Any = {"cookies": _read_cookies(), "origins": state.get("origins", [])}
        context = browser.new_context(storage_state=stored)
        context.set_default_timeout(10_000)
        context.on("response", on_response)
        context.on("weberror", lambda error: events.append(f"Script error: {error.error}"))
        context.on("dialog", lambda dialog: events.append(f"Dialog, accepted: {dialog.message}"))
        context.on("dialog", lambda dialog: dialog.accept())
        context.new_page()
        while (request := json.loads(sys.stdin.readline() or "null")) is not None:
            try:
                _act(context.pages[-1], request["action"], request["target"], request["text"], state.get("url", ""))
                with suppress(Error):
                    context.pages[-1].wait_for_timeout(200)  # for a script that the action has started
                    context.pages[-1].wait_for_load_state("networkidle", timeout=3000)
            except (Error, ValueError) as error:
                events.append(f"The action failed: {str(error).partition('Call log')[0].strip()}")
            page = context.pages[-1]
            picture = b""
            with suppress(Error):
                events += [f"URL: {page.url}", f"Title: {page.title()}", page.locator("html").aria_snapshot()]
                picture = page.screenshot() if request["action"] == "screenshot" else b""
                _save(page)
            print(json.dumps({"text": "\n".join(events), "picture": base64.b64encode(picture).decode()}), flush=True)
            events.clear()


if __name__ == "__main__":
    main()
