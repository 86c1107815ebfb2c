import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.command import evaluate, run
from tests.support.prepared import preparing
from tests.support.rivals import wrong_on
from tests.support.specimens import Specimens, made_up_lineages
from tests.support.waiting import PATIENCE

BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser")
"""The first of these draws no window around the page, and so takes less processor time."""
CHROMIUM = next(filter(None, map(shutil.which, BROWSERS)), None)


@pytest.fixture(scope="package")
def browser():
    """An offline window, in which the report stores nothing.

    It closes with this package, since no other event loop can run in Playwright's thread.
    """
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
        yield window
        browser.close()


@pytest.fixture
def opened(browser):
    """Write the report and open it offline. It may raise no error and fetch nothing.

    A new tab takes longer than most tests, so the tabs are blanked afterwards and used again.
    """
    trouble, spare_tabs, used_tabs = [], list(browser.pages), []
    listeners = {
        "pageerror": lambda error: trouble.append(error),
        "dialog": lambda dialog: trouble.append(dialog),
        "console": lambda message: message.type == "error" and trouble.append(message.text),
        "request": lambda r: r.url.startswith(("file:", "data:", "blob:")) or trouble.append(r.url),
    }

    def open_report(*flags, width=1280, address=None):
        """With an address, no report is written, and the page at that address is opened."""
        if not address:
            assert run("report", "--out", "report.html", *flags).code == 0
        page = spare_tabs.pop() if spare_tabs else browser.new_page()
        used_tabs.append(page)
        page.set_viewport_size({"width": width, "height": 800})
        for event, listener in listeners.items():
            page.on(event, listener)
        page.goto(address or Path("report.html").absolute().as_uri())
        page.wait_for_selector("body.ready")
        return page

    yield open_report
    for page in used_tabs:
        page.emulate_media(media="null", color_scheme="light")
        page.goto("about:blank")
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
    assert trouble == []


@pytest.fixture(scope="session")
def field(request):
    """The report on a perfect model, one that misses a single photo, and one that misses half."""
    with preparing(request) as (folder, provider):
        data = Specimens(folder / "crowd", made_up_lineages(20), [], 4)
        wrong = {"gpt-4o": [], "gpt-4.1": [0], "claude-sonnet-4-6": range(0, 80, 2)}
        provider.script = wrong_on(data, wrong)
        for backend in reversed(wrong):
            evaluate(data, backend=backend)
        assert run("report", "--out", "report.html").code == 0
    address = (folder / "report.html").as_uri()
    return SimpleNamespace(data=data, prompt=provider.asked[0].text, address=address)
