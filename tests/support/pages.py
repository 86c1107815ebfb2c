"""Read and use a report that is open in the browser."""

from pathlib import Path

import pandas


def titles(page):
    return [figure.get_attribute("data-title") for figure in page.locator("figure").all()]


def shown(page):
    return page.inner_text("#shown")


def follow(page, link):
    """Click a link to some filter, and wait until that has been applied."""
    _wait_for_address(page, link.click)


def go_back(page):
    _wait_for_address(page, page.go_back)


def _wait_for_address(page, change):
    page.evaluate("() => addEventListener('hashchange', () => (window.followed = true))")
    change()
    page.wait_for_function("() => window.followed && delete window.followed")


def open_first_card(page):
    page.click("#cards article a")
    page.wait_for_selector("dialog[open]")
    return page.locator("dialog")


def rows_of(table):
    """The text of each row of a table on the page, with single spaces."""
    return [" ".join(text.split()) for text in table.locator("tr").all_inner_texts()]


def saved_csv(page, within):
    with page.expect_download() as saved:
        within.get_by_role("button", name="CSV").first.click()
    return pandas.read_csv(Path(saved.value.path()))
