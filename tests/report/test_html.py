"""report.html in a real browser, and junit.xml in a real reader."""

import json
import shutil

import pytest
from junit2htmlreport.parser import Junit
from playwright.sync_api import sync_playwright

from tests.fakes.models import Say, results
from tests.suites.tickets import breaks, project
from tests.support import CHROMIUM, case

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


@pytest.fixture
def show(home):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)

        def call(ran, **options):
            page, call.events = browser.new_page(**options), []
            page.on(
                "request", lambda request: request.url.startswith(("file:", "data:")) or call.events.append(request)
            )
            for event in ("pageerror", "dialog", "console"):
                page.on(event, lambda each: call.events.append(each))
            page.goto(f"file://{shutil.copy(ran.folder / 'report.html', home)}")
            return page

        yield call


@pytest.fixture
def mixed(repo, models, run):
    repo.skill(
        case("Says hello", "Says goodbye", expected_output="Both."), *(case("Says hello", id=n) for n in range(2, 7))
    )
    models.agent = lambda call: "Well, hello\n" + "goodbye" * call.retrying if call.with_skill else "no idea"
    return run("--baseline")


@pytest.mark.browser
def test_work_stands_beside_its_assertions_with_quotes_attempts_control_and_lift(mixed, show):
    page = show(mixed, viewport={"width": 1500, "height": 900})

    healed = page.locator(".step").first
    assert "failed at first" in page.locator("header").inner_text()
    assert [each.split(" passed")[0] for each in healed.locator("h3").all_inner_texts()] == [
        "Attempt 1 1/2",
        "Attempt 2 2/2",
        "Without the skill 0/2",
    ]
    assert len({each.bounding_box()["y"] for each in healed.locator(".panel").all()}) == 1
    assert healed.locator("mark").all_inner_texts() == ["hello", "hello", "goodbye"]
    assert healed.locator(".added").all_inner_texts() == ["+goodbye"]
    assert page.locator("svg .interval").count() == 1
    assert "1,100 tokens" in healed.inner_text()
    assert show.events == []


@pytest.mark.browser
def test_by_keyboard_a_reader_filters_follows_a_quote_and_saves_a_wrong_grade(mixed, show, cli, models):
    page = show(mixed)

    for key in ("Tab", "Space"):
        page.keyboard.press(key)
    assert page.locator(".step:visible").count() == 1
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.matches('mark')")
    page.locator(".wrong").nth(1).press("Space")
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save 1 marked grade").press("Enter")

    [example] = json.loads(saved.value.path().read_text())
    asked = {"task": "Greet me.", "expected_output": "Both.", "reply": "Well, hello\n", "assertion": "Says goodbye"}
    assert example.items() >= (asked | {"label": "pass"}).items()
    assert "False failures  1 of 1" in cli("calibrate", saved.value.path(), env=models.env("anthropic")).out


@pytest.mark.browser
def test_it_fits_a_phone_in_the_dark(repo, models, run, show):
    repo.skill(case("Says " + "long" * 80, id="wide" * 40))
    models.agent = lambda call: "word" * 500

    page = show(run("--baseline"), viewport={"width": 360, "height": 700}, color_scheme="dark")

    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(13, 17, 23)"


@pytest.mark.browser
def test_a_models_markup_stays_text_and_its_picture_is_shown(repo, models, run, show):
    markup = (
        f"</pre></script>\"><script>alert(1)</script><svg onload=alert(1)><img src='{models.url}/x' onerror=alert(1)>"
    )
    repo.skill(case(markup, id=markup, prompt=markup))
    repo.backstop("cat skills/greet/evals/evals.json; false")
    files = [("write_file", {"path": name, "content": markup}) for name in ("a.html", "b.svg", '"><img src=x>.png')]
    tools = [*files, ("bash", {"command": f"echo {PNG} | base64 -d > c.png"})]
    models.agent = lambda call: f"**One**, _two_\n{markup}" if call.tool_results else Say(tools=tools)
    models.judge = lambda call: results(("fail", "One, two ... alert(1)"))

    page = show(run("--no-fix"))

    assert (show.events, page.locator("script").count(), page.locator("svg").count()) == ([], 1, 0)
    assert page.locator("img").evaluate_all("all => all.map(each => each.naturalWidth)") == [1]
    assert page.locator('[data-name="files/b.svg"] pre').inner_text() == markup
    assert page.locator("mark").all_inner_texts() == ["One**, _two", "alert(1)"]


@pytest.mark.browser
def test_a_thousand_cases_can_be_searched(repo, run, show):
    repo.skill(*(case("Says goodbye" if number == 777 else "Says hello", id=number) for number in range(1000)))

    page = show(run("--no-fix", "--concurrency", 32))

    assert page.locator(".step[open] > summary b").all_inner_texts() == ["greet/777"]
    page.fill("#find", "GREET/99")
    assert page.inner_text("#shown") == "11 of 1000"


def test_report_renders_a_folder_again_and_follows_no_link_out_of_it(mixed, cli, home):
    assert cli("report", mixed.folder, "--out", home / "again.html").code == 0
    assert (home / "again.html").read_text() == mixed.text("report.html")

    (home / "private").write_text("PRIVATE")
    (mixed.folder / "skills/greet/iteration-1/eval-1/with_skill/outputs/link").symlink_to(home / "private")
    cli("report", mixed.folder)
    assert "PRIVATE" not in mixed.text("report.html")
    shutil.rmtree(mixed.folder / "skills")
    cli("report", mixed.folder)
    assert ("files are missing" in mixed.text("report.html"), 'class="wrong"' in mixed.text("report.html")) == (
        True,
        False,
    )
    assert (cli("report", home).code, cli("report", mixed.folder, "--out", home / "none/a.html").code) == (2, 2)


def test_junit_has_the_verdict_and_calls_nothing_unproven_skipped(repo, models, run):
    repo.skill(case("Says hello"), case("Says \x1b[1m]]><\uffff", id=2), case(id=3), case("a", id=4))
    repo.configure("[[waive]]\ncases = ['greet/4']\nreason = 'Slow.'")

    [suite] = Junit(str(run("--no-fix").folder / "junit.xml")).suites

    found = {each.name: each.outcome() for each in suite.all()}
    assert found == {"greet/1": "passed", "greet/4": "skipped"} | dict.fromkeys(
        ("verdict", "greet/2", "greet/3"), "failed"
    )


@pytest.mark.browser
def test_a_suites_rows_can_be_filtered(repo, run, show):
    project(repo)
    base = repo.commit()
    breaks(repo, *range(8))
    page = show(run("--base", base, keys=()), viewport={"width": 1300, "height": 900})
    shown = page.locator("tr[data-change]:visible")
    counts = [shown.count()]
    page.select_option(".suite select", "broken")
    counts.append(shown.count())
    page.fill(".suite input", "SHIPPING")
    assert ([*counts, shown.count()], show.events) == ([40, 8, 4], [])
