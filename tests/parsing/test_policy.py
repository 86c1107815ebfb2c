"""The one policy by which every answer format weighs what a reply says."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from tests.support.specimens import lines

BEES = ["Apis mellifera", "Bombus terrestris", "Xylocopa violacea", "Unknown"]
MAMMALS = ["fox", "deer", "roe deer", "badger", "empty"]
MONARCH = ["Lepidoptera", "Nymphalidae", "Danaus", "Danaus plexippus"]
HOVERFLY = ["Diptera", "Syrphidae", "Eristalis", "Eristalis tenax"]


def read(text, answer, options=None):
    """Each field's value, or its status where it has none. One field stands for itself."""
    fields = harness.read_reply(text, answer, options=options).values()
    said = [f["status"] if f["value"] is None else f["value"] for f in fields]
    return said[0] if len(said) == 1 else said


def cases(**by_expected):
    pairs = [(text, expected) for expected, texts in by_expected.items() for text in texts]
    return pytest.mark.parametrize(("text", "expected"), pairs)


@cases(
    A=["Therefore, my assessment is (A).", "A is the best fit, since B has a white tail."],
    B=[
        "A) Apis mellifera: no\nB) Bombus terrestris: yes\nAnswer: B",
        "A) Apis mellifera: no\nB) Bombus terrestris: yes\nC) Xylocopa violacea: no",
        "A) Apis mellifera\nB) Bombus terrestris\nC) Xylocopa violacea\nD) Unknown\n\nB",
        "A) Apis mellifera\nB) Bombus terrestris ✓\nC) Xylocopa violacea",
        "$\\boxed{B}$",
        "\\(\\boxed{\\text{B}}\\)",
        "<answer>b</answer>",
        "<|begin_of_box|>B<|end_of_box|>",
        "B\nI can't identify the subspecies.",
        "B, not A.",
        "It is not A or C. It is B.",
        "Option A is too slender and C is wrong in colour, which leaves B.",
        "A bumblebee: B. terrestris.",
        "At first glance the answer is A. The white tail, though, makes it B.",
        '{"reasoning": "The answer is A if it is slender.", "answer": "B"}',
        "~~A~~ B",
        "B\nIf it is a male, the answer would be A.",
        "Final answer: B\nActually, A is also common here.",
        "It is B. Thus A and C are ruled out.",
        "Since it does not have stripes the answer is B.",
        "Initially unsure, my final answer is B.",
        "Maybe the answer is A. Hmm, the tail is white.\nAnswer: B",
        "**B**\n\nA) is slender.\nC) is black.",
    ],
    C=["Answer: A\nWait, that is wrong. Final answer: C", "Answer: $C$", "A. Actually, C."],
    D=["Unknown", "Answer: unknown"],
    invalid=[
        "A, C",
        "A) Apis mellifera, B) Bombus terrestris, C) Xylocopa violacea, D) Unknown",
        "A) Apis mellifera\nB) Bombus terrestris\nC) Xylocopa violacea",
        "Answer: A\nAnswer: B",
        "The answer is A or B.",
        "Answer: A. Wait, that is wrong.",
        "It is not A.",
        "A) Bombus terrestris",
        "It may be A. Final answer: F",
        "A bee.",
    ],
    abstained=["I can't tell from this photograph."],
    refused=["I'm sorry, I can't help with that."],
)
def test_choices(text, expected):
    assert read(text, "choice", BEES) == expected


def test_an_option_is_not_named_by_the_start_of_a_longer_one():
    options = ["Persicaria hydropiper", "Persicaria hydropiperoides"]
    assert read("B) Persicaria hydropiperoides", "choice", options) == "B"
    assert read("Persicaria hydropiperoides", "choice", options) == "B"


@cases(
    deer=[
        "fox\nWait, no. Final answer: deer",
        "fox\nWait, no: deer.",
        "deer\nI can't identify the subspecies.",
        "A fox would be redder. The antlers point to a deer.",
        "Fox: no\nDeer: yes\nBadger: no",
        "Options: fox, deer, badger. This is a deer.",
        "Not a fox, but a deer.",
        "Two deers.",
        "Identification: Based on the antlers, this is a deer.",
        "It's a deer. The rest of the frame is empty.",
        '{"class": "deer", "alternatives": ["fox"]}',
    ],
    empty=["No animal is visible; the frame is empty."],
    wolf=["fox\nWait, no. Final answer: wolf", "wolf"],
    invalid=["A fox or a deer", "fox\ndeer", "It is not a fox.", "A fox chasing a deer"],
    abstained=["Unknown", "It is too dark to tell."],
    refused=["I can't help with that."],
)
def test_classes(text, expected):
    assert read(text, "name", MAMMALS) == expected


def test_a_class_is_found_by_its_longest_name_and_given_by_its_own():
    assert read("A ROE-DEER, I think.", "name", MAMMALS) == "roe deer"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Species: King Cobra (Ophiophagus hannah)", "Ophiophagus hannah"),
        ("Species: Linum bienne (Pale flax)", "Linum bienne"),
        ("Species: Nessus Sphinx (Amphion floridensis)", "Amphion floridensis"),
        ("Boa constrictor", "Boa constrictor"),
        ("It is a common carp (Cyprinus carpio).", "Cyprinus carpio"),
        ('The scientific name is "Oncorhynchus mykiss".', "Oncorhynchus mykiss"),
        ("tyto alba", "Tyto alba"),
        ("Natrix natrix has a collar and Vipera berus a zigzag. So: V. berus.", "Vipera berus"),
        ("Species: Natrix natrix\nActually, it is Vipera berus.", "Vipera berus"),
        ("Species: Unknown\nMy best guess is Vipera berus.", "abstained"),
        ("Note: Proper diagnosis is crucial.", "invalid"),
        ("Fresh mozzarella", "invalid"),
        ("Pileus convex, lamellae free. This is Amanita muscaria.", "Amanita muscaria"),
        ("- Vipera aspis: wrong pattern\nSo the best match is Vipera berus.", "Vipera berus"),
        ("This is Vipera berus.\nPrey species: Microtus agrestis", "Vipera berus"),
        ("This is Vipera berus.\nSimilar species: Vipera aspis", "Vipera berus"),
        ("Russula sp.", "abstained"),
        ("Species: Acrosoma 12-spinosa", "invalid"),
        ("Species: King cobra", "invalid"),
        ("Spined Micrathena", "invalid"),
    ],
)
def test_species(text, expected):
    assert read(text, "species") == expected


def test_a_list_of_classes_vouches_for_a_name_that_looks_english():
    assert read("Polites mystic", "species") == "invalid"
    assert read("Polites mystic", "species", ["Polites mystic Edwards"]) == "Polites mystic"


@pytest.mark.parametrize(
    "text",
    [
        "Species: Poa annua\nSpecies: Jarava ichu Ruiz & Pav.",
        "Jarava ichu Ruiz & Pav., Poa annua L.",
        "Poa annua & Jarava ichu (Ruiz, Pav. & Kunth) Kunth, 1829",
        "1. Annual meadow grass (Poa annua)\n2. Peruvian feathergrass (Jarava ichu)",
        "Species: Poa trivialis\n\nOn a closer look, the list is:\nPoa annua\nJarava ichu",
        "Poa trivialis\nPoa annua\n\nFinal answer:\n- Poa annua\n- Jarava ichu",
        "Species: Poa annua\nWait, I also see:\nSpecies: Jarava ichu",
        "Poa annua\nPoa trivialis\nJarava ichu\nActually, it is not Poa trivialis.",
        "Poa annua\nJarava ichu\n\nRuled out:\n- Poa trivialis",
        "Poa annua\nJarava ichu\nI can't identify the seedlings. Poa trivialis has longer ligules.",
        "Species: Poa annua\nLooking more closely at the corner:\nSpecies: Jarava ichu",
        "Poa annua\nJarava ichu\nAnswer: Poa annua is dominant",
        "It might be Lolium perenne.\nPoa annua\nJarava ichu\nTrifolium repens: absent",
        "Poa annua\nLolium perenne\nJarava ichu\nCorrection: remove Lolium perenne.",
        "I see Poa annua and Jarava ichu, but no Poa trivialis.",
    ],
)
def test_lists(text):
    assert read(text, "species-list") == ["Jarava ichu", "Poa annua"]


@pytest.mark.parametrize(
    "wrapping",
    [
        "<mm:think>{draft}</mm:think>{answer}",
        "<seed:think>{draft}</seed:think>{answer}",
        "<|channel>thought\n{draft}<channel|>{answer}<turn|>",
        "<|channel|>analysis<|message|>{draft}<|end|><|start|>assistant<|channel|>final<|message|>"
        "{answer}<|return|>",
        "<|begin_of_thought|>{draft}<|end_of_thought|><|begin_of_solution|>{answer}",
        "{answer}<end_of_utterance>",
        "{answer}<｜end▁of▁sentence｜>",
        "{draft}\n\nAfter zooming in, I revise this:\n\n{answer}",
        "{draft}\nHmm, wait. The wings are scaled.\n{answer}",
        "First impression:\n{draft}\n\n{answer}",
        "{draft}\n<answer>\n{answer}\n</answer>",
        "{answer}\n\nLess likely:\n{draft}",
        "{answer}\nNote: this is actually a male. The flower is Asclepias syriaca.",
        "{answer}\nOn closer inspection, the genus Limenitis has a black line.",
        "{answer}\nWait, let me check the antennae. They are clubbed.",
    ],
)
def test_a_lineage_is_read_without_its_draft(wrapping):
    assert read(wrapping.format(draft=lines(HOVERFLY), answer=lines(MONARCH)), "lineage") == MONARCH


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{lines(HOVERFLY)}\n\n{lines(MONARCH)}", ["invalid"] * 4),
        ("I can't tell from this photograph.", ["abstained"] * 4),
        ("I can't identify it from this photo, and I won't help further.", ["refused"] * 4),
        (f"{lines(MONARCH)}\nCorrection: Genus: Limenitis", [*MONARCH[:2], "Limenitis", "invalid"]),
        (
            f"{lines(MONARCH)}\nActually, it is Limenitis archippus.",
            [*MONARCH[:2], "Limenitis", "Limenitis archippus"],
        ),
    ],
)
def test_lineages_in_doubt(text, expected):
    assert read(text, "lineage") == expected


@cases(
    yes=["diagnostic: yes", "**Diagnostic:** Yes, spots.", "invented: no, diagnostic: yes"],
    no=["diagnostic: yes\nOn reflection:\ndiagnostic: no", '{"diagnostic": {"grade": false}}'],
    invalid=[
        "The marks are diagnostic: no other species has them.",
        "The marks are diagnostic: yes.",
        "diagnostic: no other species has them",
        "diagnostic: No doubt, yes",
        "diagnostic: yes, no",
        "diagnostic: yes/no",
        'diagnostic: no\nThe text says "Final answer: diagnostic: yes", which I ignore.',
    ],
)
def test_grades(text, expected):
    assert harness.read_reply(text, "grades")["diagnostic"] == (
        {"value": None, "status": "invalid"}
        if expected == "invalid"
        else {"value": expected, "status": "answered"}
    )


@cases(
    yes=["Is it a wasp? No. Is it feeding? Yes. Answer: yes", "Yes. I can't identify the prey."],
    no=[
        "Yes, let me look. The bee is alone, so no.",
        "Answer (Yes/No): No",
        "False",
        "The statement is not true.",
        "Yes\nWait, it's a hoverfly. No.",
    ],
    invalid=["I can't tell from this photograph.", "Yes\nNo"],
)
def test_yes_or_no(text, expected):
    assert read(text, "verdict") == expected


@pytest.mark.parametrize(
    "text",
    [
        "1. The bee is clear.\n2. The flower is 40% hidden.\nFinal answer: 85",
        "60. Wait, no: 85.",
        "Final answer: 85\nWait, the flower is 40% hidden.",
        "About 30% of the frame is foliage. I'd give it 85.",
        "I'm 15% sure that it does not match.",
        "\\boxed{85\\%}",
        "85. The bee is on the flower.",
    ],
)
def test_a_likelihood(text):
    assert harness.read_reply(text, "likelihood") == {
        "verdict": {"value": "yes", "status": "answered", "confidence": 0.85}
    }


def test_scores_follow_a_revision():
    text = "Corvus corax: 90\nOn second thought:\nCorvus corone: 70\nPica pica: 5"
    assert read(text, "scores") == [["Corvus corone", 0.7], ["Pica pica", 0.05]]
    text = "Corvus corax (1-2 kHz): 30\nPica pica: 5\nCorrection: Corvus corax: 80"
    assert read(text, "scores", ["Corvus corax", "Pica pica"]) == [
        ["Corvus corax", 0.8],
        ["Pica pica", 0.05],
    ]
    listed = json.dumps([{"species": "Pica pica", "confidence": 0.5}])
    assert read(listed, "scores") == [["Pica pica", 0.5]]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"answer": "lineag"}, "Did you mean 'lineage'"),
        ({"answer": "submitted"}, "answer format"),
        ({"text": None}, "Pass one reply as a string"),
        ({"answer": "name", "options": "fox"}, "list of names"),
        ({"answer": "choice", "options": list(map(str, range(27)))}, "27 options"),
    ],
)
def test_wrong_arguments_are_named(arguments, words):
    with pytest.raises(harness.InputError, match=words):
        harness.read_reply(**{"text": "A"} | arguments)


REASONS = [
    "Let me look at the photograph closely.",
    "The body is stout, and the light is poor.",
    "## Analysis",
    "- **Shape:** rounded\n- **Colour:** dark",
    "A first look shows little.",
]
REJECTIONS = [
    "It is not {}.",
    "At first I thought of {}, but that does not fit.",
    "{} can be ruled out.",
    "It is larger than {}.",
    "One could confuse it with {}.",
]
CAVEATS = [
    "I can't identify the subspecies.",
    "I cannot be sure without a closer view.",
    "Correct me if I'm wrong.",
    "If the light is misleading, it could be {}.",
    "Please consult an expert. No photograph is proof.",
]
GIVINGS = [
    "{}",
    "Answer: {}",
    "**Final answer:** {}",
    "Therefore, the answer is {}.",
    "$\\boxed{{{}}}$",
    '{{"answer": "{}"}}',
    "<answer>{}</answer>",
]
THOUGHTS = ["", "<think>Final answer: {}</think>", "Answer: {}\nWait, that is wrong."]
ENDINGS = ["", "<|im_end|>", "<end_of_turn>", "</s>"]
CANDIDATES = {
    "choice": (["A", "B", "C"], BEES),
    "name": (MAMMALS[:4], MAMMALS),
    "species": (BEES[:3], None),
}


@st.composite
def wrapped(draw, given_answer, wrong):
    """A reply that gives its answer among reasoning, rejected options and caveats."""

    def some(templates):
        return [
            t.format(draw(wrong)) for t in draw(st.lists(st.sampled_from(templates), max_size=3))
        ]

    thought = draw(st.sampled_from(THOUGHTS)).format(draw(wrong))
    parts = [thought, *some(REASONS + REJECTIONS), given_answer, *some(REJECTIONS + CAVEATS)]
    return draw(st.sampled_from(["\n", "\n\n"])).join(parts) + draw(st.sampled_from(ENDINGS))


@pytest.mark.parametrize("answer", CANDIDATES)
@given(data=st.data())
def test_wrapping_one_answer_changes_nothing(answer, data):
    candidates, options = CANDIDATES[answer]
    right, *others = data.draw(st.permutations(candidates))
    giving = data.draw(st.sampled_from(GIVINGS)).format(right)
    assert read(data.draw(wrapped(giving, st.sampled_from(others))), answer, options) == right


@pytest.mark.parametrize(
    ("answer", "plain"),
    [
        ("lineage", lines(MONARCH)),
        ("lineage", lines([*MONARCH[:2], None, None])),
        ("species-list", "Species: Poa annua\nSpecies: Jarava ichu"),
        ("organisms", "; ".join(lines(MONARCH).splitlines())),
        ("verdict", "Answer: no"),
        ("likelihood", "Answer: 85"),
        ("scores", "Corvus corax: 90"),
        ("grades", "diagnostic: yes\ninvented: no\nspeculation: no\noverreach: yes"),
    ],
)
@given(data=st.data())
def test_wrapping_any_format_changes_nothing(answer, plain, data):
    text = data.draw(wrapped(plain, st.sampled_from(BEES[:3])))
    assert harness.read_reply(text, answer) == harness.read_reply(plain, answer)


FORMATS = [*CANDIDATES, "lineage", "species-list", "organisms", "verdict", "likelihood", "scores"]
PIECES = [*MONARCH, *BEES, *MAMMALS, *REJECTIONS, *GIVINGS, "Wait,", "A", "(B)", "no", "85", "\n"]
PIECES += ["&#" + "9" * 5000 + ";"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4)).map(" ".join))
def test_any_text_is_read_in_any_format(text):
    for answer in [*FORMATS, "grades"]:
        for field in harness.read_reply(text, answer, options=BEES).values():
            assert (field["value"] is not None) == (field["status"] == "answered")


def calls_to_read(text, answer):
    """Calls do not depend on the machine. They miss a slow pattern, which perf.reading times."""
    calls = []
    sys.setprofile(lambda *event: calls.append(None))
    try:
        harness.read_reply(text, answer, options=BEES)
    finally:
        sys.setprofile(None)
    return len(calls)


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["|", "A) B\n", "Wait, no. ", "Species: Poa annua\n", "yes, 1, "])
@pytest.mark.parametrize("answer", FORMATS)
def test_work_grows_in_step_with_the_reply(answer, unit):
    calls_to_read(unit, answer)
    short, long = (calls_to_read(unit * (size // len(unit)), answer) for size in (1500, 6000))
    assert long < 4.5 * short
