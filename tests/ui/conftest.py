import pytest

from support import program

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser):
    """A page that fails its test on any console error or dialog, and lists what it requested."""
    page = browser.new_page(viewport={"width": 1240, "height": 900})
    page.set_default_timeout(60_000)
    page.problems, page.requested = [], []
    page.on("console", lambda line: line.type == "verbose" or page.problems.append(line.text))
    page.on("pageerror", lambda error: page.problems.append(error.message))
    page.on("dialog", lambda dialog: (page.problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: page.requested.append(request.url))
    yield page
    page.close()
    assert page.problems == []
