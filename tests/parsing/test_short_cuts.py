"""The quick tests and the short cut for plain replies change no reading."""

import random
import re
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.core import Reply
from harness.parsing import confidence, cues, lineage, unwrapping
from harness.parsing.class_index import ClassIndex
from harness.parsing.passage import Passage

ANYTHING = re.compile("")
NAMES = {
    "Order": ["Lepidoptera", "Unknown", "Moths", "Noctuidae", "None", "diptera"],
    "Family": ["Nymphalidae", "Unknown", "Lepidoptera", "Actually", "Janzen364"],
    "Genus": ["Danaus", "Unknown", "Apis", "Black", "Nymphalidae", "Danaus plexippus", "Bombus sp"],
    "Species": ["plexippus", "Danaus plexippus", "Apis mellifera", "Unknown", "King cobra", "sp"],
}
NAMES["Species"] += ["Danaus", "Danaus sp", "Looking again", "Not sure", "My mistake", "faded"]
ASIDES = [
    *[
        "",
        "Here is my answer.",
        "Characters: orange wings.",
        "My answer:",
        "Final answer:",
        "Draft:",
    ],
    *["Wait, no.", "Actually, it is Danaus gilippus.", "Danaus gilippus", "Unknown", "Species"],
    *["The answer is Danaus gilippus.", "I pick Danaus gilippus.", "Danaus gilippus ✓", "It is"],
    *["Similar species: Limenitis archippus", "Genus: Limenitis", "Alternatives:", "It is not"],
    *["| Genus | Limenitis |", "It is in the family Pieridae.", 'He said "wait, no".', "I choose"],
    *["Danaus gilippus is right.", "That is wrong.", "Not Danaus gilippus or", "Name: Apis cerana"],
    *["**Note**", "1. Wings", "- spots", "85. It is", " two  spaces ", "I cannot tell.", "<think>"],
]
asides = st.lists(st.sampled_from(ASIDES), max_size=2)
CONFIDENCES = ["", "", " (5%)", " (0.25)", " (70.1758%)"]
four_lines = st.builds(
    lambda names, sure: [f"{rank}: {name}{sure}" for rank, name in zip(NAMES, names, strict=True)],
    st.tuples(*map(st.sampled_from, NAMES.values())),
    st.sampled_from(CONFIDENCES),
)


@settings(max_examples=1500)
@given(asides, four_lines, asides)
def test_a_reply_reads_the_same_without_them(before, lines, after):
    text = "\n".join([*before, *lines, *after])
    quickly = lineage.parse_lineage(Passage(text), ClassIndex())
    with (
        patch.object(lineage, "_as_asked", lambda passage: None),
        patch.object(unwrapping, "_MAY_BE_WRAPPED", ANYTHING),
        patch.multiple(cues, MAY_MARK=ANYTHING, MAY_CORRECT=ANYTHING),
    ):
        assert lineage.parse_lineage(Passage(text), ClassIndex()) == quickly


def test_a_name_is_found_at_the_same_place_without_them():
    rng = random.Random(0)
    names = NAMES | {"Genus": ["Danaus", "Bison"], "Species": ["plexippus", "bison", "Bison bison"]}
    layouts = ["{}: {} (9%)", "**{}:** *{}*", '"{}": "{}"', "{}: {}", "{} - {}", "{}: not {}"]
    for _ in range(300):
        lines = [rng.choice(layouts).format(rank, rng.choice(names[rank])) for rank in names]
        text = "\n".join([rng.choice(ASIDES), *lines, rng.choice(ASIDES), *rng.choices(lines)])
        answer = lineage.parse_lineage(Passage(text), ClassIndex())
        # Each character has its own probability, so a confidence tells where its name was found.
        reply = Reply(text, tokens=tuple((character, -rng.random()) for character in text))
        quickly = confidence.with_token_confidence(answer, reply)
        with (
            patch.object(confidence, "_span_as_asked", lambda *arguments: None),
            patch.object(cues, "MAY_CORRECT", ANYTHING),
        ):
            assert confidence.with_token_confidence(answer, reply) == quickly


@given(st.text('aA1 .:-)\n"', max_size=12))
def test_text_that_seems_plain_is_what_unwrapping_would_leave(text):
    quickly = unwrapping.unwrapped(text)
    with patch.object(unwrapping, "_MAY_BE_WRAPPED", ANYTHING):
        assert unwrapping.unwrapped(text) == quickly


@pytest.mark.parametrize(
    ("cue", "quick_test"),
    [("CORRECTS", "MAY_CORRECT"), *((c, "MAY_MARK") for c in ("FINAL", "MARKED", "CONFIRMED"))],
)
@given(data=st.data())
def test_a_quick_test_passes_all_that_its_cue_matches(cue, quick_test, data):
    plain = re.compile(getattr(cues, cue).pattern, re.VERBOSE | re.MULTILINE | re.ASCII)
    text = data.draw(st.from_regex(plain, fullmatch=True))
    assert getattr(cues, quick_test).search(text.casefold())
