"""Only what a reply means as its answer is read: no formula in the working, and no tool call."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import read_reply

LENGTHS = ["30 cm", "50 cm", "70 cm", "1.5 m"]
FOX = {"order": "Carnivora", "family": "Canidae", "genus": "Vulpes", "species": "Vulpes vulpes"}


def choice(text, options):
    return read_reply(text, "choice", options=options)["choice"]["value"]


def names(text):
    return {rank: field["value"] for rank, field in read_reply(text).items()}


@given(
    options=st.permutations("ABCD"),
    letter=st.sampled_from("ABCD"),
    option_form=st.sampled_from(["{}", "({})", "{}."]),
    case=st.sampled_from([str.upper, str.lower]),
    reply=st.sampled_from(
        ["Answer: {}", "{}", "({})", "The answer is {}.", r"\boxed{{{}}}", "**{}**", "({}) {}"]
    ),
)
def test_a_letter_is_a_letter_whatever_the_options_say(options, letter, option_form, case, reply):
    texts = [option_form.format(case(option)) for option in options]
    assert choice(reply.format(letter, texts["ABCD".index(letter)]), texts) == letter


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("Answer: C(d)", ["(b)", "(c)", "(d)", "(a)"], "C"),
        ("Answer: C(d)", ["(a)", "(b)", "(d)", "(c)"], "C"),
        ("Answer: (d)", ["(b)", "(c)", "(d)", "(a)"], "C"),
        ("Answer: A and B", ["A", "B", "A and B"], "C"),
        ("The print's area is \\boxed{A = 30\\,cm^2}.\nAnswer: C", LENGTHS, "C"),
        ("So \\boxed{B = \\frac{60}{2}}.\nThe answer is D.", LENGTHS, "D"),
        ("First \\boxed{A \\approx 30}, and then\nC", LENGTHS, "C"),
        ("Its width is \\boxed{30}.\nAnswer: C", LENGTHS, "C"),
        ("\\boxed{A = 12}", LENGTHS, None),
        ("\\boxed{70}", LENGTHS, "C"),
        ("\\boxed{70.0}", LENGTHS, "C"),
        ("Answer: C = 70", LENGTHS, "C"),
        ("\\boxed{C = 70\\,cm}", LENGTHS, "C"),
        ("Answer: C = 3 legs", ["ant", "bee", "tripod"], "C"),
        ("First try A. \\boxed{C. x = 3}", ["x = 1", "x = 2", "x = 3"], "C"),
        ("The answer is A. The sum gives \\boxed{x = 3}", ["x = 1", "x = 2", "x = 3"], "C"),
        ("So the area is \\boxed{70}. Hence B.", LENGTHS, "B"),
        ("\\boxed{A = l \\times w}\nAnswer: C", LENGTHS, "C"),
        ("\\boxed{A > B}\nAnswer: C", LENGTHS, "C"),
        ("\\boxed{A+B}\nAnswer: C", LENGTHS, "C"),
        ("\\boxed{A \\cup B}\nAnswer: C", LENGTHS, "C"),
        ("Answer: C, since \\boxed{A = 30}", LENGTHS, "C"),
        ("70", LENGTHS, "C"),
        ("Option A is tempting. The answer is 1.5.", LENGTHS, "D"),
        ("\\boxed{70}", ["70 cm", "70 m", "5 m"], None),
        ("\\boxed{7}", LENGTHS, None),
        ("Answer: 70 kg", LENGTHS, None),
        ("I counted up to 70", LENGTHS, None),
    ],
)
def test_a_choice_among_letters_numbers_and_formulas(text, options, expected):
    assert choice(text, options) == expected


CALLS = [
    '<tool_call>{"name": "look_up", "arguments": {"name": "Vulpes vulpes"}}</tool_call>',
    '<tool_call>\n{"name": "look_up", "arguments": {"species": "Vulpes vulpes"',
    "<tool_call><function=look_up><parameter=name>Vulpes vulpes</parameter></function></tool_call>",
    '<function=look_up>{"species": "Vulpes vulpes"}</function>',
    '<|tool_call>call:look_up{name:<|"|>Vulpes vulpes<|"|>}<tool_call|>',
    '[TOOL_CALLS][{"name": "look_up", "arguments": {"species": "Vulpes vulpes"}}]',
    '<|python_tag|>{"name": "look_up", "parameters": {"species": "Vulpes vulpes"}}',
    '<｜tool▁calls▁begin｜>look_up\n{"species": "Vulpes vulpes"}<｜tool▁calls▁end｜>',
    '```json\n{\n  "name": "look_up",\n  "arguments": {"species": "Vulpes vulpes"}\n}\n```',
    '{"arguments": {"species": "Vulpes vulpes"}, "name": "look_up"}',
    '```tool_code\nprint(default_api.look_up(name="Vulpes vulpes"))\n```',
    '[checklist(name="Vulpes vulpes")]',
    '[checklist(name="Vulpes vulpes (Linnaeus, 1758)")]',
    '<invoke name="look_up"><parameter name="name">Vulpes vulpes</parameter></invoke>',
    '{"type": "tool_use", "name": "look_up", "id": "t1", "input": {"name": "Vulpes vulpes"}}',
    '{"action": "look_up", "action_input": "Vulpes vulpes"}',
    "Action: checklist\nAction Input: Vulpes vulpes",
]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("before", ["", "It may be Vulpes vulpes. Let me check.\n"])
def test_a_tool_call_left_in_the_text_is_no_answer(before, call):
    assert {field["status"] for field in read_reply(before + call).values()} == {"invalid"}


def test_an_answer_after_a_call_or_a_call_among_thoughts_is_read():
    call = '<tool_call>{"name": "look_up", "arguments": {"name": "Canis lupus"}}</tool_call>'
    assert names(f"{call}\n{json.dumps(FOX)}") == FOX
    assert names(f"<think>{call}</think>{json.dumps(FOX)}") == FOX


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(json.dumps(FOX)),
        json.dumps(json.dumps(FOX, indent=2)),
        json.dumps(json.dumps(json.dumps(FOX))),
        json.dumps({"answer": json.dumps(FOX)}),
        f"```json\n{json.dumps(json.dumps(FOX))}\n```",
        f"Here it is: {json.dumps(json.dumps(FOX))}",
        json.dumps("\n".join(f"{rank.title()}: {name}" for rank, name in FOX.items())),
    ],
)
def test_an_answer_inside_a_json_string_is_read_whole(text):
    assert names(text) == FOX


@pytest.mark.parametrize("after", ["confidence(p=0.9)", "<tool_call></tool_call>", 'print("done")'])
def test_what_only_looks_like_a_call_costs_no_answer(after):
    assert names(f"{json.dumps(FOX)}\n{after}") == FOX
