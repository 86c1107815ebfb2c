"""The report's gallery of photos and answers."""

from pathlib import Path

from tests.support.close_ups import close_ups, last_photo, zooming
from tests.support.command import evaluate
from tests.support.pages import follow, go_back, open_first_card, shown
from tests.support.provider_replies import Http
from tests.support.rivals import wrong_on
from tests.support.specimens import KNOWN, Specimens, lines, photo_number

STRATEGY = """
def twice(photos, question, ask):
    ask(photos, "Describe it.")
    return ask(photos, question) + "\\nChecked."
"""


def test_crops_go_to_errors_first_and_a_missing_picture_says_why(provider, tmp_path, opened):
    def script(asked):
        says = zooming(asked)
        is_last_species = last_photo(asked).size == (40, 40) and says == lines(KNOWN[3])
        return lines(KNOWN[0]) if is_last_species else says

    provider.script = script
    data = close_ups(tmp_path / "corners")
    evaluate(data, "--tool", "zoom")
    page = opened("--max-thumbnails", 1)
    dialog = open_first_card(page)
    assert dialog.locator("h2").inner_text() == data.names[3]
    assert dialog.locator("img.crop").count() == 1
    page.keyboard.press("Escape")
    follow(page, page.locator("#cards a").last)
    assert dialog.locator("img").count() == 0
    assert (
        dialog.locator(".missing").all_inner_texts()
        == ["Not included: errors come first, up to --max-thumbnails."] * 2
    )
    assert "2 pictures are included, errors first" in page.inner_text("#gallery")


def test_outcomes_and_tags_follow_the_chosen_rank(crowd, provider, opened):
    data = crowd(24)
    wrong_species = {n: lines((*data.lineages[n][:3], "alia")) for n in range(3, 10)}
    provider.script = data.perfect_but(dict.fromkeys(range(3), lines(KNOWN[0])) | wrong_species)
    evaluate(data)
    page = opened()
    page.select_option("[name=outcome]", "wrong")
    assert shown(page) == "10 of 24 samples"
    page.select_option("[name=rank]", "order")
    assert shown(page) == "3 of 24 samples"
    page.select_option("[name=outcome]", "")
    tags = page.locator("#cards .tag").all_inner_texts()
    assert (tags.count("wrong"), tags.count("right")) == (3, 21)


def test_back_undoes_a_filter_and_closes_a_photo(field, opened):
    page = opened(address=field.address)
    page.select_option("[name=model]", "claude-sonnet-4-6")
    page.select_option("[name=outcome]", "wrong")
    page.locator("[name=taxon]").press_sequentially(field.data.lineages[0][1])
    assert shown(page) == "4 of 80 samples"
    dialog = open_first_card(page)
    go_back(page)
    assert not dialog.is_visible()
    assert shown(page) == "4 of 80 samples"
    go_back(page)
    assert (shown(page), page.input_value("[name=taxon]")) == ("40 of 80 samples", "")
    assert shown(opened(address=page.url)) == "40 of 80 samples"
    go_back(page)
    go_back(page)
    assert (shown(page), page.input_value("[name=model]")) == ("80 of 80 samples", "")


def test_an_address_that_names_what_the_report_lacks_is_said(field, opened):
    page = opened(address=field.address)
    assert not page.is_visible("#unknown")
    sent = opened(address=f"{page.url}#model=gpt-9&outcome=wrong&photo=lost.jpg")
    assert "model “gpt-9”, photo “lost.jpg”, which this report lacks" in sent.inner_text("#unknown")
    assert shown(sent) == "40 of 80 samples"


def test_a_weak_taxon_shows_its_misses_and_what_was_taken_for_it(crowd, provider, opened):
    data = crowd(24)
    provider.script = data.perfect_but({0: lines(KNOWN[0]), 9: lines(data.lineages[0])})
    evaluate(data)
    page = opened()
    follow(page, page.locator(".taxa a", has_text=" ".join(data.lineages[0][2:])))
    assert sorted(page.locator("#cards h3").all_inner_texts()) == [*data.names[:4], data.names[9]]


def test_a_long_list_says_how_many_more_and_shows_them(crowd, provider, opened):
    data = crowd(32)
    provider.script = wrong_on(data, {"gpt-4o": range(0, 32, 4)})
    evaluate(data)
    of_species = opened().locator(".lists > div").last
    assert of_species.locator(".taxa li").count() == 5
    more = of_species.locator(".taxa + button")
    assert more.inner_text() == "and 3 more"
    more.click()
    assert of_species.locator(".taxa li").count() == 8


def test_draws_and_a_strategys_answer_are_not_shown_as_turns(crowd, opened):
    data = crowd(4)
    Path("mine.py").write_text(STRATEGY)
    evaluate(data, "--draws", 3, "--name", "votes")
    evaluate(data, "--strategy", "mine.py:twice", "--name", "own")
    page = opened()
    answers = open_first_card(page).locator(".answer")
    votes, own = (answers.filter(has=page.locator(f"h3:has-text('{n}')")) for n in ("votes", "own"))
    assert votes.locator("h4").all_inner_texts() == ["Draw 1", "Draw 2", "Draw 3"]
    assert own.locator("h4").all_inner_texts() == ["Call 1", "Call 2", "The strategy's answer"]
    assert own.locator("pre.reply").last.inner_text().endswith("Checked.")


def test_every_view_is_shown(crowd, opened):
    evaluate(crowd(8), "--views", 2)
    page = opened()
    assert page.locator("#cards article").first.locator("img").count() == 2
    sources = open_first_card(page).locator("img").evaluate_all("all => all.map(one => one.src)")
    assert len(set(sources)) == 2


def test_a_photo_opens_large_and_from_the_top_and_takes_the_focus(provider, tmp_path, opened):
    data = Specimens(tmp_path / "large", novel=[], photos_each=1, size=(1200, 900))
    provider.script = lambda asked: f"{lines(KNOWN[photo_number(asked)])}\n" + "More.\n" * 40
    evaluate(data)
    page = opened(width=700)
    dialog = open_first_card(page)
    assert dialog.locator("img").bounding_box()["width"] == 640
    assert page.evaluate("document.activeElement.closest('dialog') !== null")
    assert dialog.evaluate("dialog => { dialog.scrollTop = 999; return dialog.scrollTop }") > 0
    page.keyboard.press("Escape")
    page.wait_for_function("() => !location.hash.includes('photo=')")
    assert page.evaluate("document.activeElement.dataset.sample") == data.names[0]
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.wait_for_selector(f"dialog[open] h2:has-text('{data.names[1]}')")
    assert dialog.evaluate("dialog => dialog.scrollTop") == 0


def test_a_taxon_matches_as_it_is_typed(data, opened):
    evaluate(data)
    page = opened()
    for typed, count in (("lepid", 8), ("Sphing", 2), ("ptera", 12), ("zz", 0)):
        page.fill("[name=taxon]", typed)
        assert shown(page) == f"{count} of 12 samples"


def test_a_card_counts_the_outcomes_that_it_has_no_room_for(crowd, provider, opened):
    data = crowd(4)
    provider.script = lambda asked: data.perfect(asked) if "4.1" in asked.model else lines(KNOWN[3])
    for most in range(100, 107):
        evaluate(data, "--max-tokens", most, backend="gpt-4o" if most < 102 else "gpt-4.1")
    assert "Other answers: 1 right, 2 wrong" in opened().locator("#cards a").first.inner_text()


def test_a_strategys_failure_is_not_called_its_answer(data, provider, opened):
    Path("mine.py").write_text(STRATEGY)
    provider.script = lambda asked: "A fly." if "Describe it" in asked.text else Http(400)
    evaluate(data, "--strategy", "mine.py:twice", "--limit", 2)
    titles = open_first_card(opened()).locator("h4").all_inner_texts()
    assert titles[-1] == "Why the strategy failed"
