"""harness report, in a real browser where there is one."""

import re
import shutil
from pathlib import Path

import pandas
import pytest

from tests.support.close_ups import close_ups, zooming
from tests.support.command import eval_arguments, evaluate, run
from tests.support.explaining import JUDGE, Explaining
from tests.support.five_quarters import run_five_quarters
from tests.support.layouts import write_photo
from tests.support.pages import follow, open_first_card, rows_of, shown, titles
from tests.support.provider_replies import Says
from tests.support.published import BioInteract, Inquire, MultiSpecies
from tests.support.replies_file import score_texts
from tests.support.rivals import MODELS, backend_flags, one_of_each, wrong_on
from tests.support.scenes import SCENES
from tests.support.specimens import KNOWN, NOVEL, lines, photo_number

HOSTILE = "</script><img src=x onerror=alert(1)><a href=//x>&_%{x}"


def test_the_page_opens_with_its_conclusion_and_explains_its_board(field, opened):
    page = opened(address=field.address)
    assert page.inner_text("h1").startswith("gpt-4o has the best Species F1, 1.000, clearly ahead")
    assert page.inner_text(".board h2") == "terraincognita on crowd, n = 80"
    assert page.locator(".leaderboard tbody th").all_inner_texts() == [
        "gpt-4o best",
        "gpt-4.1 not distinguishable",
        "claude-sonnet-4-6 behind",
    ]
    last = " ".join(page.inner_text(".leaderboard tbody tr:last-child").split())
    assert "-0.333 [-0.333, -0.333] 0.0002" in last
    assert {"F1", "p", "n"} <= set(page.locator(".board .key dt").all_inner_texts())
    published = page.locator("figure", has_text="as published").first
    assert published.locator(".mark-line path[stroke='#8b959e']").count() == 12


def test_from_a_confusion_or_a_taxon_to_its_photos_and_on_to_every_answer(field, opened):
    page = opened(address=field.address)
    of_model = page.locator(".mistakes", has_text="gpt-4.1")
    assert page.locator(".mistakes").first.locator(".confusions").count() == 0
    of_model.locator("summary").click()
    follow(page, of_model.locator(".taxa a").last)
    assert shown(page) == "4 of 80 samples"
    follow(page, of_model.locator(".confusions a", has_text="taken for Danaus plexippus"))
    assert shown(page) == "1 of 80 samples"
    dialog = open_first_card(page)
    assert dialog.locator(".answer h3 span:first-child").all_inner_texts() == [
        *("gpt-4o", "gpt-4.1", "claude-sonnet-4-6")
    ]
    prompt, reply = dialog.locator(".answer").nth(1).locator("pre").all_text_contents()
    assert reply == lines(KNOWN[0])
    assert prompt.endswith(field.prompt)
    assert dialog.locator("img").evaluate("image => image.naturalWidth") == 32
    assert field.data.names[0] in opened(address=page.url).inner_text("dialog[open]")


def test_filters_are_kept_in_the_address(field, opened):
    page = opened(address=field.address)
    page.select_option("[name=right]", "gpt-4.1")
    page.select_option("[name=wrong]", "claude-sonnet-4-6")
    assert shown(page) == "39 of 80 samples"
    page.click("#more")
    assert page.locator("#cards article").count() == 39
    sent = opened(address=page.url)
    assert shown(sent) == "39 of 80 samples"
    assert sent.input_value("[name=right]") == "gpt-4.1"
    page.click("#clear")
    page.fill("[name=search]", "NYMPHALIDAE")
    assert shown(page) == "40 of 80 samples"
    page.select_option("[name=in]", "labels")
    assert shown(page) == "0 of 80 samples"
    page.click("#clear")
    page.fill("[name=taxon]", field.data.lineages[0][1])
    assert shown(page) == "8 of 80 samples"


def test_an_invented_species_is_no_right_answer(data, provider, opened):
    provider.script = data.perfect_but(dict.fromkeys([8, 9], lines((*NOVEL[0][:3], "nova"))))
    evaluate(data, "--perturb", "flip")
    page = opened()
    follow(page, page.locator(".outcomes a", has_text="2 invented"))
    assert page.locator("#cards .tag").all_inner_texts() == ["invented"] * 2
    page.select_option("[name=perturbation]", "flip")
    assert page.locator("#cards .caption", has_text="· flip").count() == 2
    few = page.locator("figure[data-title='From order to species: novel']")
    assert "n = 2" in few.text_content()
    assert few.locator(".role-mark.mark-symbol path:not([fill-opacity='0'])").count() == 0


def test_every_turn_thought_and_confidence_is_shown(data, provider, opened):
    def step(asked):
        rank = ("order", "family", "genus", "species")[len(asked.texts) // 2]
        name = data.lineages[photo_number(asked)][len(asked.texts) // 2] or "Unknown"
        return f"<think>about the {rank}</think>{rank.title()}: {name}"

    provider.script = step
    evaluate(data, "--strategy", "rank-by-rank", "--name", "steps")
    provider.script = lambda asked: re.sub("$", " (70%)", data.perfect(asked), flags=re.MULTILINE)
    evaluate(data, "--set", "confidence=stated", "--name", "sure")
    page = opened()
    dialog = open_first_card(page)
    steps, sure = (
        dialog.locator(".answer", has=page.locator(f"h3:has-text('{n}')"))
        for n in ("steps", "sure")
    )
    prompts = steps.locator("details:has-text('Prompt') pre").all_text_contents()
    assert len(set(prompts)) == 4
    assert sum("[photo]" in prompt for prompt in prompts) == 1
    assert (
        steps.locator("details:has-text('Thoughts') pre").last.text_content() == "about the species"
    )
    assert sure.inner_text().count("70% sure") == 4
    assert {"Risk and coverage", "Reliability"} <= set(titles(page))


def test_own_classes_are_shown_by_name(provider, opened):
    for number, name in enumerate(["bee (wild)", "wasp"]):
        write_photo(Path("mine", name, f"{number}.jpg"), number)
    provider.script = lambda asked: ["bee (wild)", "hoverfly"][photo_number(asked)]
    run("eval", "--backend", "gpt-4o", "--data", "mine")
    page = opened()
    assert page.locator("#cards .miss").all_inner_texts() == ["hoverfly (not in the list) for wasp"]
    assert "wasp taken for hoverfly" in page.inner_text(".confusions")
    rows = open_first_card(page).locator(".answer tr").all_inner_texts()
    assert rows == ["class\t✓ bee (wild)"]


def test_an_ablation_has_the_verdict_that_ablate_gave(provider, opened):
    data = one_of_each(12)

    def script(asked):
        """Each persona is better at another rank."""
        order, family, *finer = data.lineages[photo_number(asked)]
        is_expert = "entomolog" in asked.system
        return lines((order, "Apidae", *finer) if is_expert else (order, family, "", ""))

    provider.script = script
    flags = ["ablate", *eval_arguments(data, "--vary", "persona=entomologist,none")[1:]]
    flags += ["--metric", "known/family/f1"]
    verdict, cells = run(*flags).out.splitlines()[0], run(*flags, "--json").json["runs"]
    page = opened()
    assert page.inner_text("h1") == verdict
    assert page.locator(".leaderboard").count() == 0
    assert verdict.startswith("Family F1 is clearly changed by persona=none (+1.000")
    assert "persona=none. On the other half it scores 1.000" in page.inner_text(".winner")
    assert page.locator(".ablation thead th").all_inner_texts()[3:5] == ["p", "Detectable"]
    assert "Ablation effects" in titles(opened(cells[0]))


def test_periods_are_one_line_a_model_with_drifts_verdict(provider, opened):
    data = one_of_each(12)
    provider.script = data.perfect
    evaluate(data, "--backend", "gpt-4.1", "--period", "Q1")
    provider.script = wrong_on(data, {"gpt-4o": range(10)})
    shutil.rmtree(data.root / "Known/12")
    evaluate(data, "--backend", "gpt-4.1", "--period", "Q2")
    page = opened()
    verdict = run("drift", "Q1", "Q2", "--json").json["drifts"][0]["verdict"]
    assert f"gpt-4o, Q1 to Q2. {verdict}" in page.inner_text(".periods")
    assert "regressed:" in verdict
    strokes = "paths => [...new Set(paths.map(path => path.getAttribute('stroke')))].sort()"
    drawn, points, keyed = (
        page.locator(f".periods {part} path").evaluate_all(strokes)
        for part in (".mark-line", ".role-mark.mark-symbol", ".role-legend-symbol")
    )
    assert page.locator(".periods .mark-line path").count() == 2
    assert points == drawn
    assert keyed == drawn


def test_the_last_of_five_quarters_and_its_page_tell_what_happened_in_each(provider, opened):
    quarters = run_five_quarters(provider)
    assert [done.code for done in quarters] == [0, 4, 4, 0, 0]
    assert "gpt-4o retires on 2099-10-14" in quarters[2].out
    last, page = quarters[-1].out, opened()
    assert page.inner_text("h1") == last.splitlines()[0]
    assert last.startswith("2100-Q1: 2 series show no clear change. The gate passed.")
    assert page.locator("main > section").first.get_attribute("id") == "periods"
    assert titles(page)[0] == "Across periods"
    notes = [
        "2099-Q2: new snapshot gpt-4o-2024-11-20 (was gpt-4o-2024-08-06) for gpt-4o; "
        "8 samples added.",
        "2099-Q3: prompt changed (its wording).",
        "2099-Q4: gpt-6-luna succeeds gpt-4o.",
        "2100-Q1: gpt-4o is retired.",
    ]
    assert page.locator(".events li").all_inner_texts() == notes
    assert "\n".join(notes) in last
    line = r"gpt-4o → gpt-6-luna\s+80\s+0.900\s+0.650 N\s+0.200 P\s+0.200 → 0.500 S\s+0.500"
    assert re.search(line, last)
    assert re.search(line, re.sub(r"\[.*?]( → \[.*?])?", "", page.inner_text(".periods table")))
    assert page.locator(".periods .mark-line path").count() == 2
    letters = page.locator(".periods .role-mark.mark-text text").all_text_contents()
    assert sorted("".join(letters)) == ["N", "P", "P", "S"]
    findings = page.inner_text(".periods")
    for done in quarters[1:]:
        for sentence in done.out.partition("What changed in ")[2].splitlines()[1:3]:
            assert sentence in findings
    assert "The model regressed" in findings
    assert "The change of prompt made the score worse" in findings
    phone = opened(width=360, address=page.url)
    assert phone.evaluate("document.documentElement.scrollWidth") == 360


def test_thumbnails_go_to_errors_first(data, provider, opened):
    provider.script = wrong_on(data, {"gpt-4o": [7]})
    evaluate(data)
    page = opened("--max-thumbnails", 3)
    pictured = page.locator("#cards img").evaluate_all("all => all.map(image => image.alt)")
    assert pictured == data.names[7:10]


@pytest.mark.slow
def test_thumbnails_are_capped_optional_and_not_needed(crowd):
    def pictures(*flags):
        done = run("report", "--out", "report.html", *flags)
        return Path("report.html").read_text().count("data:image/jpeg;base64,"), done.err

    data = crowd(12)
    evaluate(data, *backend_flags(MODELS[1:]))
    assert [
        pictures(*flags)[0] for flags in ([], ["--max-thumbnails", 5], ["--no-thumbnails"])
    ] == [12, 5, 0]
    shutil.rmtree(data.root / "Known/1")
    assert pictures() == (
        8,
        "Warning: No thumbnail for 4 photos: moved, changed or unreadable.\n",
    )


def test_every_kind_of_run_is_shown_and_fits_a_phone_in_the_dark(data, provider, tmp_path, opened):
    evaluate(data, "--backend", "gpt-4.1")
    run("ablate", *eval_arguments(data, "--vary", "explain", "--vary", "format")[1:])
    evaluate(data, "--period", "2099-Q1")
    provider.script = lambda asked: "Yes" if "Yes" in asked.text else lines(KNOWN[0])
    evaluate(BioInteract(tmp_path / "b", photos_each=1), "--perturb", "blur")
    evaluate(Inquire(tmp_path / "i", {"A bee": [1, 0]}))
    evaluate(MultiSpecies(tmp_path / "m", SCENES))
    page = opened(width=375)
    kinds = {"Ablation effects", "Across periods", "Direction and consistency", "Score and cost"}
    assert kinds | {"Under perturbation", "Abstention on known and novel"} <= set(titles(page))
    assert "primary/species/recall" in page.text_content("main")
    for number in range(page.locator("[name=set] option").count()):
        page.select_option("[name=set]", index=number)
        assert page.locator("#cards article").count()
    board = page.locator(".board").first
    board.locator(".all-metrics summary").click()
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    cell = board.locator(".all-metrics td").first
    assert "gpt-4" in cell.evaluate("cell => getComputedStyle(cell, '::before').content")
    assert cell.bounding_box()["x"] + cell.bounding_box()["width"] <= 375
    board.locator(".scroll").first.evaluate("table => table.scrollLeft = 999")
    assert board.locator(".leaderboard tbody th").first.bounding_box()["x"] > 0

    def brightness(selector, part):
        colour = page.locator(selector).first.evaluate(f"one => getComputedStyle(one).{part}")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3

    assert brightness("body", "backgroundColor") > 200 > 60 > brightness("svg text", "fill")
    page.emulate_media(color_scheme="dark")
    assert brightness("body", "backgroundColor") < 60 < 200 < brightness("svg text", "fill")


def test_each_of_twelve_runs_charts_reads_alone_and_is_saved_as_it_is_shown(data, opened):
    for number in range(12):
        texts = [lines(KNOWN[0] if n < number else one) for n, one in enumerate(data.lineages)]
        run(
            "score",
            score_texts(data, [*texts[:-1], f"{number}"]).json["run"],
            "--name",
            f"m{number}",
        )
    page = opened("--figures", "figures")
    for figure in page.locator("figure").all():
        assert all(words in figure.text_content() for words in ("on data, n = 12", "m0", "m11"))
    figure = page.locator("figure[data-title='From order to species: known']")
    fills = figure.locator(".role-legend-symbol path").evaluate_all(
        "all => all.map(one => one.getAttribute('fill'))"
    )
    assert len(set(fills)) == 12
    stem = "figures/terraincognita-from-order-to-species-known"
    for kind, start in (("SVG", b"<svg"), ("PNG", b"\x89PNG"), ("CSV", b"model,rank,f1")):
        with page.expect_download() as saved:
            figure.get_by_role("button", name=kind).click()
        assert Path(saved.value.path()).read_bytes().startswith(start)
    assert pandas.read_csv(saved.value.path()).equals(pandas.read_csv(f"{stem}.csv"))
    assert Path(f"{stem}.svg").read_text() in Path("report.html").read_text()
    assert len(list(Path("figures").iterdir())) == 3 * len(titles(page))
    point = pandas.read_csv(f"{stem}.csv").set_index(["model", "rank"]).loc["m5", "family"]
    score = run("score", "m5", "--json").json["metrics"]["known/family/f1"]
    assert [point["f1"], point["f1_low"]] == pytest.approx([score["value"], score["low"]])


def test_text_stays_text_in_the_page(data, provider, opened):
    provider.script = lambda asked: Says(HOSTILE, model=HOSTILE)
    (data.root / data.names[0]).rename(data.root / "Known/1/<b onclick=x>.jpg")
    for period in (HOSTILE[:40], "'\"\x07]]>"):
        evaluate(data, "--period", period, "--name", HOSTILE)
    page = opened("--figures", "figures")
    assert open_first_card(page).locator("pre.reply").first.text_content() == HOSTILE
    assert page.locator("img[src=x], [onclick], [onerror], a[href='//x'], svg a").count() == 0
    assert HOSTILE in page.inner_text(".leaderboard")
    assert {file.parent.name for file in Path().rglob("*.svg")} == {"figures"}


def test_a_judges_grades_stand_beside_each_explanation(data, provider, opened):
    provider.script = lambda asked: data.perfect(asked) + "\nCharacters: orange wings."
    explained = evaluate(data, "--set", "explain=on").json["run"]
    provider.script = lambda asked: "diagnostic: yes\ninvented: no"
    run("judge", explained, "--backend", "claude-sonnet-4-6")
    page = opened()
    assert "UNVALIDATED" in page.text_content(".judged")
    assert "(unvalidated)" in page.inner_text(".judged")
    assert page.locator(".leaderboard tbody tr").count() == 1
    answer = open_first_card(page).inner_text()
    assert "orange wings" in answer
    assert "(unvalidated): diagnostic yes, invented no, speculation missing" in answer


def test_judges_grades_stand_beside_the_judged_models_scores(provider, opened):
    Explaining(provider).evaluate()
    run("judge", "G", "C", "--backend", JUDGE)
    page = opened()
    header, first, second = rows_of(page.locator(".judged table").first)
    assert header == "Model Judge n Species F1 diagnostic invented speculation overreach"
    assert re.match(rf"G {JUDGE} \(unvalidated\) 16 1.000 \S+ \S+ 0.750 ", first)
    assert re.match(rf"C {JUDGE} \(unvalidated, same family\) 16 0.500 \S+ \S+ 0.500 ", second)
    assert "no explanation were graded too: 4 of C" in page.inner_text(".judged")


def test_a_tool_run_shows_its_calls_and_crops(provider, tmp_path, opened):
    provider.script = zooming
    evaluate(close_ups(tmp_path / "corners"), "--tool", "zoom")
    dialog = open_first_card(opened())
    assert dialog.locator("pre.reply").first.inner_text().startswith('[calls zoom: {"left": 0.975')
    assert dialog.locator("img.crop").evaluate("image => image.naturalWidth") == 40
