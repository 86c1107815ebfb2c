"""Reading order, family, genus and species from what models write."""

import csv
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.core import Reply
from harness.parsing.format import MAX_REPLY_CHARS
from harness.parsing.lineage_format import LINEAGE
from harness.prompting.switches import Switches
from tests.support.specimens import SHARED, lines, needs_shared

MONARCH = ["Lepidoptera", "Nymphalidae", "Danaus", "Danaus plexippus"]
PLAIN = lines(MONARCH)
AS_JSON = json.dumps(dict(zip(LINEAGE.fields, MONARCH, strict=True)), indent=2)
RANKED = list(zip(["Order", "Family", "Genus", "Species"], MONARCH, strict=True))


def read(text):
    """Each rank's name, or its status where it has none."""
    return [field.value or field.status for field in LINEAGE.read(Reply(text)).fields.values()]


def each(template, between="\n"):
    return between.join(template.format(rank, name) for rank, name in RANKED)


def with_rank(rank, phrase):
    return "\n".join(f"{r}: {phrase if r.lower() == rank else name}" for r, name in RANKED)


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.upper(),
        PLAIN.lower(),
        PLAIN.replace("\n", "\r\n"),
        each("**{}:** {}"),
        each("**{}**: *{}*"),
        each("**{}: {}**"),
        each("__{}__: _{}_"),
        each("- {}: {}."),
        each("* **{}** – {}"),
        each("• {} - {}"),
        each("1. {}: `{}`"),
        each("> {} = {}"),
        each("### {}: {}"),
        each("## {}\n{}", "\n\n"),
        each("**{}:**\n- {}"),
        each("{}\t{}"),
        each("{} {}"),
        each("{}：{}"),
        each("<b>{}:</b> <i>{}</i>", "<br>"),
        each("<{0}>{1}</{0}>", ""),
        each("{}: {}", ", "),
        each("{}: {}", "; "),
        each("{}: {}", " | "),
        each("{}: {}", " "),
        each("{}: {}", ". "),
        each("{}: {}", " / "),
        each("{} {}", ", "),
        each("{}: {} (90% confident)"),
        each("{}: {} ✅"),
        "| Rank | Name |\n|---|:--|\n" + each("| **{}** | *{}* |"),
        "| Order | Family | Genus | Species |\n|-|-|-|-|\n| " + " | ".join(MONARCH) + " |",
        ", ".join(MONARCH),
        " > ".join(MONARCH),
        " ".join(MONARCH),
        "\n".join(MONARCH),
        "Lepidoptera / Nymphalidae / Danaus / plexippus",
        "Lepidoptera: Nymphalidae: Danaus plexippus",
        AS_JSON,
        f"Here it is:\n```json\n{AS_JSON}\n```\nAnything else?",
        AS_JSON.replace('"', "'"),
        AS_JSON.replace('us"\n', 'us",\n'),
        f'{{"taxonomy": {AS_JSON}, "note": "Genus: Limenitis is similar"}}',
        json.dumps({rank: {"name": name, "confidence": 0.9} for rank, name in RANKED}),
        json.dumps([{"rank": rank, "name": name} for rank, name in RANKED]),
        f"```\n{PLAIN}\n```",
        f"<think>\nOrder: Diptera\nGenus: Musca\n</think>\n{PLAIN}",
        f"Order: Diptera?\n</think>\n{PLAIN}",
        f"Class: Insecta\nSuborder: Glossata\n{PLAIN}\nSubfamily: Danainae\nSubspecies: megalippe",
        f"{PLAIN}\n\nSimilar species: Limenitis archippus\nHost plant family: Apocynaceae",
        f"{PLAIN}\nCharacters: scaled wings settle the order: they are typical of it.",
        f"{PLAIN}\n\nWhy:\n- Order: Scaled wings, clubbed tips\n- Genus: Black veins on orange",
        f"{PLAIN}\n\nAlternatives:\nGenus: Limenitis\nSpecies: Limenitis archippus",
        f"Genus: Limenitis\nSpecies: Limenitis archippus\n\nFinal answer:\n{PLAIN}",
        f"{PLAIN}\nConfidence:\nOrder: High\nFamily: High\nGenus: Medium\nSpecies: Low",
        f"{PLAIN}\nCharacters: Orange wings typical of the genus: black veins.",
        f"{PLAIN}\n\n- Genus: Black veins.\n- Species: Dissection needed.",
        f'{{"taxonomy": {AS_JSON}, "alternatives": [{{"genus": "Limenitis"}}]}}',
        "| Rank | Common name | Scientific name |\n" + each("| {} | Brushfoots | {} |"),
        "| Rank | Confidence | Name |\n" + each("| {} | Medium | {} |"),
        "Insecta > " + " > ".join(MONARCH),
        f"[THINK]Order: Diptera[/THINK]{PLAIN}<|im_end|>",
        f"Order:\nFamily:\nGenus:\nSpecies:\n\n{PLAIN}",
        f"I cannot identify it with certainty, but here is my best guess.\n{PLAIN}",
        "Order: Lepidoptera\nFamily: Nymphalidae\nScientific name: Danaus plexippus",
        "A monarch (*Danaus plexippus*), of the family Nymphalidae in the order Lepidoptera.",
    ],
)
def test_layouts(text):
    assert read(text) == MONARCH


@pytest.mark.parametrize(
    ("rank", "phrase"),
    [
        ("order", "Lepidoptera (butterflies and moths)"),
        ("order", "Butterflies and moths (Lepidoptera)"),
        ("order", "Lepidoptera - butterflies or moths"),
        ("order", "[Lepidoptera]"),
        ("family", "Nymphalidae Rafinesque, 1815"),
        ("family", "Brush-footed butterflies (Nymphalidae)"),
        ("family", "Most likely Nymphalidae"),
        ("family", "Nymphalidae (subfamily Danainae)"),
        ("genus", "Danaus?"),
        ("genus", "cf. Danaus"),
        ("genus", "Danaus sp."),
        ("genus", "Danaus (Anosia)"),
        ("genus", "Danaus (uncertain)"),
        ("genus", "Tigers (Danaus)"),
        ("genus", "Danaus Kluk, 1780"),
        ("genus", "Appears to be Danaus, given the black veins"),
        ("order", "Lepidoptera: Heteroptera"),
        ("family", "Family Nymphalidae"),
        ("species", "Danaus plexippus caterpillar"),
        ("species", "<Danaus plexippus>"),
        ("species", "plexippus"),
        ("species", "Plexippus"),
        ("species", "D. plexippus"),
        ("species", "D.plexippus"),
        ("species", "plexippus Linnaeus, 1758"),
        ("species", "plexippus (monarch butterfly)"),
        ("species", "Danaus plexippus (Linnaeus, 1758)"),
        ("species", "Danaus plexippus L."),
        ("species", "Danaus (Danaus) plexippus"),
        ("species", "Danaus Plexippus"),
        ("species", "Danaus_plexippus"),
        ("species", "Danaus plexippus plexippus"),
        ("species", "Danaus cf. plexippus"),
        ("species", "Danaus plexippus (Monarch butterfly)"),
        ("species", "Danaus plexippus, the monarch"),
        ("species", "Monarch butterfly (*Danaus plexippus*)"),
        ("species", "Monarch (D. plexippus)"),
        ("species", "Monarch — Danaus plexippus"),
        ("species", "Probably *Danaus plexippus*"),
        ("species", "Danaus plexippus based on the wing pattern"),
        ("species", "Danaus\xa0plexippus\u200b"),
    ],
)
def test_names(rank, phrase):
    assert read(with_rank(rank, phrase)) == MONARCH


@pytest.mark.parametrize(
    "phrase",
    [
        *["Unknown", "UNKNOWN.", "*unknown*", "Unknown (possibly plexippus)", "Unknown species"],
        *["N/A", "n/a", "None", "null", "-", "—", "?", "Unidentified", "Undetermined", "indet."],
        *["Uncertain", "Not sure", "I don't know", "I don’t know", "Not identifiable", "Unclear"],
        *["Cannot be determined from the image", "Unable to determine", "Can't tell", "sp."],
        *["Danaus sp.", "Danaus spp.", "D. sp.", "Danaus sp. nov.", "Danaus sp1", "(unknown)"],
        *["Danaus (species unknown)", "Danaus [Unknown]", "Danaus — species undetermined", "TBD"],
        *["Danaus spec.", "Ambiguous", "Species unknown", "Not yet described", "nr. plexippus"],
        *["Danaus aff. plexippus", "No species-level identification possible"],
        *["Danaus unknown", "Likely undescribed", "Insufficient detail", "Requires dissection"],
    ],
)
def test_ways_to_say_unknown(phrase):
    assert read(with_rank("species", phrase)) == [*MONARCH[:3], "abstained"]


@pytest.mark.parametrize(
    "phrase",
    [
        "",
        "Danaus plexippus or Danaus gilippus",
        "plexippus/gilippus",
        "Danaus plexippus (or D. gilippus)",
        "Danaus plexippus, Danaus gilippus",
        "Danaus plexippus x gilippus",
        "Not Danaus plexippus",
        "Monarch butterfly",
        "L. plexippus",
        "Danaus",
        "<name>",
        "12345",
    ],
)
def test_what_names_no_single_species_is_invalid(phrase):
    assert read(with_rank("species", phrase)) == [*MONARCH[:3], "invalid"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Unknown.", ["abstained"] * 4),
        ("I don't know.", ["abstained"] * 4),
        ("Order: Diptera\nFamily: Unknown", ["Diptera", *["abstained"] * 3]),
        ("Order: Diptera", ["Diptera", *["invalid"] * 3]),
        ('{"order": "Diptera", "family": null}', ["Diptera", *["abstained"] * 3]),
        ("Danaus plexippus", ["invalid", "invalid", *MONARCH[2:]]),
        (
            with_rank("genus", "Unknown").replace("Danaus ", ""),
            [*MONARCH[:2], "abstained", "invalid"],
        ),
        (
            with_rank("genus", "Apis").replace("Danaus ", ""),
            [*MONARCH[:2], "Apis", "Apis plexippus"],
        ),
        (f"{PLAIN}\nOrder: Coleoptera", ["invalid", *MONARCH[1:]]),
        (
            "A moth, order Lepidoptera and family Erebidae. The genus and species are unknown.",
            ["Lepidoptera", "Erebidae", "abstained", "abstained"],
        ),
        ("I'm sorry, but I can't help with that.", ["refused"] * 4),
        (
            "Order: Diptera\nFamily: Muscidae\nGenus/Species: Unknown",
            ["Diptera", "Muscidae", *["abstained"] * 2],
        ),
        (with_rank("genus", "Danaus, Limenitis"), [*MONARCH[:2], "invalid", MONARCH[3]]),
        (with_rank("genus", "Danaus and Limenitis"), [*MONARCH[:2], "invalid", MONARCH[3]]),
        (with_rank("family", "Superfamily Papilionoidea"), [MONARCH[0], "invalid", *MONARCH[2:]]),
        ("Genus: Alces\nSpecies: alces", ["invalid", "invalid", "Alces", "Alces alces"]),
        ("I'm not able to see an image. Please upload one.", ["refused"] * 4),
        ("Sorry, I can't identify the species of insects from photos.", ["refused"] * 4),
        ("I cannot identify insects in images.", ["refused"] * 4),
    ],
)
def test_partial_answers(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        " \n",
        "Ladybird",
        "Unknown error occurred",
        "Unable to process image",
        "Insufficient quota",
        "A bee visiting *Echinacea purpurea*.",
        "Honey bee",
        "What a lovely photo!",
        "None of the wings is visible in this shot.",
        "Unknown to most people, these insects can fly.",
        "It is not Danaus plexippus.",
        "It resembles *Danaus plexippus*.",
        "It could be *Danaus plexippus* or *Limenitis archippus*.",
        "In order: first the wings, then the legs.",
        "Order:\nFamily:\nGenus:\nSpecies:",
        "<html><body>502 Bad Gateway</body></html>",
        f"<think>{PLAIN}",
        PLAIN + " " * MAX_REPLY_CHARS,
    ],
    ids=lambda text: text[:40],
)
def test_unreadable_text_is_neither_unknown_nor_a_guess(text):
    assert read(text) == ["invalid"] * 4


FRAGMENTS = st.sampled_from(
    [
        *MONARCH,
        *[
            "Order:",
            "Genus",
            "species",
            "|",
            "**",
            "(",
            ")",
            "{",
            "}",
            '"',
            ":",
            "\n",
            "<think>",
            "</think>",
            "sp.",
            "Unknown",
            "or",
        ],
    ]
)


@given(st.lists(FRAGMENTS | st.text(max_size=5)).map(" ".join))
def test_any_text_is_read_and_every_name_comes_from_it(text):
    for field in LINEAGE.read(Reply(text)).fields.values():
        assert (field.value is not None) == (field.status == "answered")
        if field.value and text.isascii():
            letters = re.sub("[^a-z]", "", text.lower())
            assert all(word in letters for word in re.findall("[a-z]+", field.value.lower()))


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit", ["Order: ", '{"a":', "(", "*", "_", " ", "a", "|", "\n", "<think>"]
)
def test_degenerate_repetition_is_invalid(unit):
    assert read(unit * (MAX_REPLY_CHARS // len(unit))) == ["invalid"] * 4


@pytest.mark.parametrize("explain", ["off", "on"])
@pytest.mark.parametrize("layout", ["lines", "json"])
def test_the_constraint_admits_a_right_answer_and_nothing_less(layout, explain):
    parts = dict(RANKED) | ({"Characters": "Orange wings, black veins."} if explain == "on" else {})
    text = "\n".join(f"{key}: {value}" for key, value in parts.items())
    if layout == "json":
        text = json.dumps({key.lower(): value for key, value in parts.items()})
    pattern = LINEAGE.pattern(Switches(as_json=layout == "json", explains=explain == "on"))
    assert re.fullmatch(pattern, text)
    assert not re.fullmatch(pattern, text.replace("Nymphalidae", ""))
    assert read(text) == MONARCH


@pytest.mark.slow
@needs_shared
def test_every_real_name_is_read_whichever_way_it_is_written():
    with (SHARED / "data/taxonomy/inat21_animals_plants.csv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    misread = []
    for row in rows:
        genus, epithet = row["genus"], row["species"].split()[-1]
        truth = [row["order"], row["family"], genus, f"{genus} {epithet}"]
        common = row["common_name"] or "no common name"
        forms = [truth[3], epithet, f"*{genus[0]}. {epithet}*", f"{truth[3]} ({common})"]
        misread += [form for form in forms if read(lines([*truth[:3], form])) != truth]
    assert len(rows) > 9000
    assert misread == []


@needs_shared
def test_real_replies_never_abstain_by_accident_or_invent_a_species():
    entries = map(json.loads, (SHARED / "data/replies/replies.jsonl").read_text().splitlines())
    named = 0
    for entry in entries:
        *_, species = answer = read(entry["reply"])
        if "declines_or_cannot_tell" not in entry["forms"]:
            assert "abstained" not in answer, entry["reply"]
        if " " in species:
            named += 1
            assert species in entry["reply"]
            assert entry["task"] != "yes_no", entry["reply"]
    assert named > 40
