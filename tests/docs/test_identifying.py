"""The guide's commands go from an export to a sheet of identifications."""

from pathlib import Path

import pandas

from harness.stats.thresholds import fewest_needed
from tests.exports import samples
from tests.support.command import run
from tests.support.field import DEER, FOX, answer, in_turn, labelled, photos
from tests.support.guides import blocks, run_commands
from tests.support.layouts import write_table
from tests.support.specimens import ROOT

from .test_tutorial import assert_shows

PAGE = "identifying.md"


def survey(seen):
    folder = samples.camtrap_dp().rename("survey")
    names = [f"media/{n}.JPG" for n in range(len(seen))]
    photos(folder, *names)
    write_table(folder / "media.csv", ["mediaID", "filePath"], enumerate(names))
    rows = [[n, f"e{n}", "animal", *lineage] for n, lineage in enumerate(seen)]
    header = ["mediaID", "eventID", "observationType", "order", "family", "genus", "scientificName"]
    write_table(folder / "observations.csv", header, rows)


def test_the_guides_commands_run_and_print_what_is_shown(provider):
    survey([FOX, DEER] * 60)
    sure = [answer(FOX, 99, 99, 95, 90), answer(DEER, 99, 99, 95, 90)] * 21
    unsure = [answer((*FOX[:3], "Vulpes zerda"), 95, 90, 80, 60), answer(FOX, 50, 40, 40, 30)] * 39
    new = [answer(DEER, 99, 99, 95, 90), answer(FOX, 99, 99, 95, 50), answer(FOX, 20)]
    photos("card", *(f"DCIM/100RECNX/IMG_{n}.JPG" for n in range(3)), first=120)
    provider.script = in_turn(sure + unsure + new)
    printed = run_commands(PAGE)
    assert_shows(*blocks(PAGE, "text"), printed[2])
    names = pandas.read_excel("names.xlsx", engine="openpyxl", dtype=str).fillna("")
    assert list(names["scientificName"]) == [DEER[3], "Vulpes", FOX[3]]
    assert list(names["needs_review"]) == ["false", "false", "true"]
    assert "a sheet of identifications" in printed[-1]


def test_the_fewest_answers_are_as_the_guide_says():
    page = (ROOT / "docs" / PAGE).read_text(encoding="utf-8")
    for target in (0.8, 0.9, 0.95, 0.99):
        assert f"| {target} | {fewest_needed(target)} |" in page


def test_check_prints_what_the_page_on_own_data_shows():
    typed = ["Noctua pronuba"] * 3 + ["Noctua pronubba", "Oligia cf. latruncula", "Aglais io"]
    labelled("scientificName", typed, "moths")
    Path("moths/5.jpg").unlink()
    [shown] = blocks("own-data.md", "console")
    assert_shows(shown.partition("\n")[2], run("check", "--data", "moths").out)
