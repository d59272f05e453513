"""Draws docs/report.png: the HTML report of a run against the tests' scripted model. Run it with `make picture`."""

import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.fakes import support_desk
from tests.fakes.models import FakeModels
from tests.support import CHROMIUM, COMMAND, PROJECT, Repo, case, clean_env

MODEL = "openai:scripted"  # not a real model, so the picture shows no real name or cost
SKILL = "Late orders arrive on Friday. Start with an apology, and add a voucher."
CASES = [
    case("The reply mentions Friday.", "The reply offers a refund.", id="late-order", prompt="Where is my order?"),
    case("The reply gives a tracking number.", id="tracking", prompt="How can I follow my parcel?"),
    case("The reply mentions Friday.", id="birthday", prompt="Will it be here by Saturday?"),
    case("The reply has an apology.", id="angry", prompt="This is the second late order in a row!"),
    case("The reply offers a voucher.", id="loyal", prompt="I order every month, and now this."),
    case("The reply mentions Friday.", id="away", prompt="On which day should I be at home?"),
]


def make_report(scratch: Path) -> Path:
    repo = Repo(scratch / "repository")
    repo.skill(*CASES, at="skills/order-reply", body=SKILL)
    folder = scratch / "run"
    flags = ["--agent-model", MODEL, "--judge-model", MODEL, "--sandbox", "local", "--no-repair", "--no-cache"]
    with FakeModels() as models:
        models.agent = support_desk.agent
        models.judge = support_desk.judge
        environment = clean_env(scratch) | models.env("openai")
        subprocess.run([*COMMAND, "run", repo.path, "--out", folder, *flags], env=environment, check=False)
    return folder / "report.html"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 1400, "height": 1400})
        page.goto(make_report(Path(scratch)).as_uri())
        page.screenshot(path=PROJECT / "docs/report.png")


if __name__ == "__main__":
    main()
