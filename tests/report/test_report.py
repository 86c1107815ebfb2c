"""harness report, in a real browser where there is one."""

import csv
import os
import shutil
from pathlib import Path

import pytest

from tests.support.command import eval_arguments, evaluate, run
from tests.support.provider_replies import Says
from tests.support.published import BioInteract, Inquire, MultiSpecies
from tests.support.scenes import SCENES
from tests.support.specimens import KNOWN, lines, photo_number
from tests.support.waiting import PATIENCE

HOSTILE = "</script><img src=x onerror=alert(1)><a href=//x>&_%{x}"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        assert not os.environ.get("CI"), "CI must install chromium"
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=quiet, timeout=1000 * PATIENCE
        )
        yield browser
        browser.close()


@pytest.fixture
def opened(browser):
    """Write the report and open it offline. It may raise no error and fetch nothing."""
    context, trouble = browser.new_context(offline=True), []
    context.set_default_timeout(1000 * PATIENCE)

    def open_report(*flags, width=1280):
        assert run("report", "--out", "report.html", *flags).code == 0
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        for event in ("pageerror", "dialog"):
            page.on(event, lambda found: trouble.append(found))
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
        page.goto(Path("report.html").absolute().as_uri())
        page.wait_for_selector("body.ready")
        return page

    yield open_report
    context.close()
    assert trouble == []


@pytest.fixture
def field(crowd, provider):
    """A perfect model, one that misses a single photo, and one that misses half."""
    data = crowd(80)
    wrong = {"gpt-4o": [], "gpt-4.1": [0], "claude-sonnet-4-6": range(0, 80, 2)}
    provider.script = lambda a: (
        lines(KNOWN[0]) if photo_number(a) in wrong[a.model] else data.perfect(a)
    )
    for backend in reversed(wrong):
        evaluate(data, backend=backend)
    return data


def titles(page):
    return page.locator("figure h3").all_inner_texts()


def test_the_leaderboard_charts_and_gallery(field, opened, provider):
    page = opened()
    assert page.locator(".leaderboard tbody th").all_inner_texts() == [
        "gpt-4o best",
        "gpt-4.1 tied with best",
        "claude-sonnet-4-6",
    ]
    assert {"From order to species: known", "By the paper's rules: known", "Score and cost"} <= {
        *titles(page)
    }
    assert (
        page.locator("figure", has_text="as published").locator(".scatterlayer .trace").count()
        == 15
    )
    assert "taken for Danaus plexippus" in page.locator(".confusions").inner_text()
    assert page.inner_text("#shown") == "240 of 240 replies"
    page.select_option("[name=outcome]", "wrong")
    assert page.inner_text("#shown") == "41 of 240 replies"
    page.click("#more")
    assert page.locator("#cards article").count() == 41
    page.select_option("[name=run]", "terraincognita: gpt-4.1")
    page.fill("[name=search]", "PLEXIPPUS")
    [card] = page.locator("#cards article").all()
    reply, prompt = card.locator("pre").all_text_contents()
    assert (reply, prompt.endswith(provider.asked[0].text)) == (lines(KNOWN[0]), True)
    assert field.lineages[0][1] in card.inner_text()
    assert card.locator("img").evaluate("image => image.naturalWidth") == 32


@pytest.mark.slow
def test_thumbnails_are_capped_optional_and_not_needed(field):
    def pictures(*flags):
        done = run("report", "--out", "report.html", *flags)
        return Path("report.html").read_text().count("data:image/jpeg;base64,"), done.err

    assert [
        pictures(*flags)[0] for flags in ([], ["--max-thumbnails", 5], ["--no-thumbnails"])
    ] == [80, 5, 0]
    shutil.rmtree(field.root / "Known/1")
    assert pictures() == (
        76,
        "Warning: No thumbnail for 4 photos: moved, changed or unreadable.\n",
    )


def test_every_kind_of_run_is_shown_and_fits_a_phone(data, provider, tmp_path, opened):
    run("ablate", *eval_arguments(data, "--vary", "explain", "--vary", "format")[1:])
    evaluate(data, "--period", "2099-Q1")
    provider.script = lambda asked: "Yes" if "Yes" in asked.text else lines(KNOWN[0])
    run("eval", "--backend", "gpt-4o", "--task", "sample")
    evaluate(BioInteract(tmp_path / "b"), "--perturb", "blur")
    evaluate(Inquire(tmp_path / "i", {"A bee": [1, 0]}))
    evaluate(MultiSpecies(tmp_path / "m", SCENES))
    page = opened(width=375)
    kinds = {
        "Ablation effects",
        "Across periods",
        "Direction and consistency",
        "Under perturbation",
    }
    assert kinds | {"Abstention on known and novel"} <= set(titles(page))
    assert sum("paper's rules" in title for title in titles(page)) == 2
    assert page.locator(".chart .main-svg").count() >= page.locator(".chart").count()
    assert "primary/species/recall" in page.text_content("main")
    assert page.evaluate("document.documentElement.scrollWidth") == 375


@pytest.fixture
def hostile(data, provider):
    provider.script = lambda asked: Says(HOSTILE, model=HOSTILE)
    (data.root / data.names[0]).rename(data.root / "Known/1/<b onclick=x>.jpg")
    for period in (HOSTILE[:40], "=1+1 \\input{x}&_%|"):
        evaluate(data, "--period", period)


def test_text_stays_text_in_the_page(hostile, opened):
    page = opened()
    assert page.locator("img[src=x], [onclick], [onerror], a[href='//x'], svg a").count() == 0
    assert page.locator("#cards pre").first.text_content() == HOSTILE
    assert HOSTILE[:40] in page.inner_text(".leaderboard")


def test_text_stays_text_in_the_tables(hostile):
    for name in ("t.md", "t.tex", "t.csv"):
        assert run("report", "--out", name).code == 0
    assert r"=1+1 \textbackslash{}input\{x\}\&\_\%\textbar{}" in Path("t.tex").read_text()
    assert r"\</script\>\<img" in Path("t.md").read_text()
    assert r"\&\_%\|" in Path("t.md").read_text()
    with Path("t.csv").open(newline="") as table:
        assert "'=1+1 \\input{x}&_%|" in {row["period"] for row in csv.DictReader(table)}
    run("report", "--out", "t.pdf").assert_refused("--out", ".html")


def test_a_leaderboard_as_markdown(field):
    run("report", "--out", "t.md")
    header, _, first, *_ = Path("t.md").read_text().splitlines()
    assert header.startswith("| terraincognita | known/species/f1 |")
    assert first.startswith(r"| gpt-4o | 1.000 \~\[0.82, 1.00\] |")


def test_a_run_that_was_never_scored_is_scored_first(data):
    folder = Path(evaluate(data).json["run"])
    (folder / "metrics.json").unlink()
    assert run("report", folder, "--out", "t.md").code == 0
    assert "1.000" in Path("t.md").read_text()


def test_a_judges_grades_stand_beside_each_explanation(data, provider, opened):
    provider.script = lambda asked: data.perfect(asked) + "\nCharacters: orange wings."
    explained = evaluate(data, "--set", "explain=on").json["run"]
    provider.script = lambda asked: "diagnostic: yes\ninvented: no"
    run("judge", explained, "--backend", "claude-sonnet-4-6")
    page = opened(explained)
    card = page.locator("#cards article").first.inner_text()
    assert "orange wings" in card
    assert "unvalidated: diagnostic yes, invented no, speculation missing" in card
    assert "UNVALIDATED" in page.inner_text(".judged")
    assert opened().locator(".leaderboard tbody tr").count() == 1


@pytest.mark.slow
def test_a_trial_on_a_few_specimens_is_labelled_and_cannot_be_the_best(data, provider):
    evaluate(data, "--limit", 2, backend="gpt-4o-mini")
    provider.script = lambda asked: lines(KNOWN[0])
    evaluate(data)
    run("report", "--out", "t.md")
    *_, first, second = Path("t.md").read_text().splitlines()
    assert (first.startswith("| gpt-4o |"), "| best |" in first) == (True, True)
    assert second.startswith("| gpt-4o-mini limit=2 |")
