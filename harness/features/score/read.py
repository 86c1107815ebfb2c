"""Read one reply as a run would."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any, NotRequired, TypedDict

from ...catalog.loading import load_prompt
from ...catalog.registry import parts
from ...core import InputError, Reply, Status, log, unknown_name
from ...parsing.choice import CHOICE
from ...parsing.class_index import ClassIndex
from ...parsing.format import AnswerFormat
from ...suites.judge.grades import grades_on


class ReadField(TypedDict):
    """One field of a parsed reply. Its `value` is None unless its `status` is "answered"."""

    value: Any
    status: Status
    confidence: NotRequired[float]


def read_reply(
    text: str, answer: str = "lineage", *, options: Sequence[str] | None = None
) -> dict[str, ReadField]:
    """Read one reply by the rules that a run is scored by. Nothing is sent or stored.

    Args:
        text: The reply as the model wrote it, with any thoughts and markup.
        answer: A manifest's answer format, or "choice", whose one field holds the letter.
        options: The choices in the order of their letters, or the task's classes. For "grades",
            the criteria, which are otherwise the built-in rubric's.

    Returns:
        A `value` and a `status` for each field of the format. Several species are given as a
        list. A likelihood also has a `confidence`, which is the probability of yes.
    """
    formats = {name: one for name, one in parts(AnswerFormat).items() if not one.from_file}
    formats[CHOICE.name] = CHOICE
    if answer not in formats:
        raise unknown_name("answer", "answer format", answer, formats)
    if not isinstance(text, str):
        raise InputError(f"text is {type(text).__name__}. Pass one reply as a string.")
    names = () if options is None else tuple(options)
    if isinstance(options, str | dict) or not all(isinstance(name, str) for name in names):
        raise InputError('options must be a list of names, such as ["fox", "deer"].')
    answer_format = formats[answer]
    if answer_format is CHOICE and len(names) > len(ascii_uppercase):
        raise InputError(f'{len(names)} options outrun the letters. Pass answer="name".')
    if answer_format.grades_a_run:
        answer_format = grades_on(names or load_prompt("rubric", log.warning).criteria)
    read: dict[str, ReadField] = {}
    for name, field in answer_format.read(Reply(text), ClassIndex.of_options(names)).fields.items():
        read[name] = ReadField(value=_as_lists(field.value), status=field.status)
        if field.confidence is not None:
            read[name]["confidence"] = field.confidence
    return read


def _as_lists(value: object) -> object:
    return [*map(_as_lists, value)] if isinstance(value, tuple) else value
