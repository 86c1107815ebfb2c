import os
import shutil
from pathlib import Path

import pytest

from tests.support.command import evaluate, run
from tests.support.rivals import wrong_on
from tests.support.waiting import PATIENCE

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")
def browser():
    """An offline window with a blank tab that keeps it open. The report stores nothing in it."""
    if not CHROMIUM:
        assert not os.environ.get("CI"), "CI must install chromium"
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=quiet, timeout=1000 * PATIENCE
        )
        window = browser.new_context(offline=True)
        window.set_default_timeout(1000 * PATIENCE)
        window.new_page()
        yield window
        browser.close()


@pytest.fixture
def opened(browser):
    """Write the report and open it offline. It may raise no error and fetch nothing."""
    trouble = []

    def open_report(*flags, width=1280, address=None):
        """With an address, the page that was last written is opened there."""
        if not address:
            assert run("report", "--out", "report.html", *flags).code == 0
        page = browser.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        for event in ("pageerror", "dialog"):
            page.on(event, lambda found: trouble.append(found))
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on(
            "request",
            lambda r: r.url.startswith(("file:", "data:", "blob:")) or trouble.append(r.url),
        )
        page.goto(address or Path("report.html").absolute().as_uri())
        page.wait_for_selector("body.ready")
        return page

    yield open_report
    for page in browser.pages[1:]:
        page.close()
    assert trouble == []


@pytest.fixture
def field(crowd, provider):
    """A perfect model, one that misses a single photo, and one that misses half."""
    data = crowd(80)
    wrong = {"gpt-4o": [], "gpt-4.1": [0], "claude-sonnet-4-6": range(0, 80, 2)}
    provider.script = wrong_on(data, wrong)
    for backend in reversed(wrong):
        evaluate(data, backend=backend)
    return data
