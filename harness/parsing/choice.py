"""The multiple-choice answer format: one of several lettered options."""

import re
from collections import defaultdict
from collections.abc import Iterator
from string import ascii_uppercase

from ..core import INVALID, UNLISTED, Answer, Field
from . import schemas
from .class_index import ClassIndex
from .format import AnswerFormat
from .passage import Passage
from .prose import unknowns
from .unwrapping import boxed_texts
from .weighing import Mention, Weight, select_answer

_USUAL_LETTERS = "ABCDEFGH"
_LETTER = re.compile(
    r"(?<![\w'°/.-])(?P<capital>[A-Z])(?![\w'°]|-\w|\.\w)|(?<=\b[A-Z]/)[A-Z]\b"
    r"|(?:^|(?<=: )|(?<=\()|(?<=\bis )|(?<=[Oo]ption ))[a-z](?=\)|\.?$)",
    re.MULTILINE,
)
_AFTER_A_LETTER = (
    r"(?:is|was|and|or|because|since|as|has|does|doesn't|would|could|can|cannot|can't|with|which"
    r"|seems|appears|looks|fits|matches|shows|lacks|best|also|but|for|in|over|rather|not|based)\b"
)
_ARTICLE = re.compile(rf"(?:A|I) (?!{_AFTER_A_LETTER})[a-z\d\"]|I (?:was|would|can|could|also)")
_STARTS_SENTENCE = re.compile(r"(?:^|[:–—-] |[\"(])\Z")
_INITIAL = re.compile(r"[A-Z]\. (?!(?:it|the|this|that|its|there|because)\b)[a-z]{3}")
_CLOSING = re.compile(r"[)\]]?[.:]?(?: ?[-–—,])? ?[(\"]?")
_HEADS_LINE = re.compile(r"[)\]:.,](?! (?:is|has|shows|does|would|seems|and|or)\b)| [-–—(A-Z]")
_OPTION_WORD = re.compile(r"(?:option|choice|answer|picture|image|point|box) \(?\Z", re.IGNORECASE)
_FORMULA = re.compile(r"(?!\(?[A-Z][.):] ).*\S ?(?:[=≈<>≤≥+×^]|\\[a-z]+)")
"""Text that contains a mathematical operator and does not begin with an option's letter."""
_NUMBER = re.compile(r"(?<![\w.,/^{-])-?\d+(?:[.,]\d+)*(?![\w/^]|[.,]\d)")


def parse_choice(passage: Passage, options: ClassIndex) -> Answer:
    """The letter of the option that a reply picks, by that letter or by its name."""
    letters = ascii_uppercase[: len(options)] or _USUAL_LETTERS
    by_name = {
        start: Mention(Field("answered", letters[int(id)]), start, end)
        for id, start, end in options.find(passage.text)
    }
    mentions = [_weighed_by_position(passage, m) for m in _with_letters(passage, letters, by_name)]
    named = {mention.start for mention in mentions}
    mentions = _outside_boxed_formulas(passage, mentions, letters, options)
    mentions += [unknown for unknown in unknowns(passage) if unknown.start not in named]
    selection = select_answer(passage, mentions)
    by_number = select_answer(passage, _by_number(passage, letters, options))
    if by_number.mention:
        rival = selection.mention
        if not rival or (rival.weight < Weight.MARKED and rival.start < by_number.mention.start):
            selection = by_number
    return Answer({"choice": selection.field}, selection.rule)


def _with_letters(passage: Passage, letters: str, by_name: dict[int, Mention]) -> Iterator[Mention]:
    """Yield the mentions of options by letter, and then the remaining mentions by name.

    A letter and the name after it are one mention, which is invalid if they disagree. The prompt
    asks for a letter, so a capital that is also some option's whole name counts as a letter.
    """
    text = passage.text
    longer = (m for m in by_name.values() if text[m.start : m.end] not in set(letters))
    in_names = {place for name in longer for place in range(name.start, name.end)}
    for found in _LETTER.finditer(text):
        start, end, letter = found.start(), found.end(), found[0].upper()
        closing = _CLOSING.match(text, end)
        name = by_name.get(closing.end()) if closing and "," not in closing[0] else None
        if start in in_names or (not name and _is_a_word(passage, start)):
            continue
        by_name.pop(start, None)
        field = Field("answered", letter) if letter in letters else INVALID
        if name:
            del by_name[name.start]
            in_names.add(name.start)
            end = name.end
            if name.field != field:
                field = INVALID
        yield Mention(field, start, end, needs_marking=letter not in letters)
    yield from by_name.values()


def _outside_boxed_formulas(
    passage: Passage, mentions: list[Mention], letters: str, options: ClassIndex
) -> list[Mention]:
    """Drop the mentions inside a boxed formula, unless the box holds an option or its letter."""
    for formula in set(filter(_FORMULA.match, boxed_texts(passage.reply))):
        letter, _, value = formula.partition("=")
        own = options.named(value)
        is_lettered = own != UNLISTED and letters[int(own)] == letter.strip()
        if is_lettered or options.named(formula) != UNLISTED:
            continue
        for box in re.finditer(re.escape(formula), passage.text):
            mentions = [m for m in mentions if not box.start() <= m.start < box.end()]
    return mentions


def _by_number(passage: Passage, letters: str, options: ClassIndex) -> Iterator[Mention]:
    """Numbers without their unit, such as 70 for "70 cm", where only one option has that number."""
    owners: defaultdict[str, list[str]] = defaultdict(list)
    for letter, option in zip(letters, options.classes, strict=False):
        if len(numbers := _NUMBER.findall(option.names[0])) == 1:
            owners[_without_zeros(numbers[0])].append(letter)
    for found in _NUMBER.finditer(passage.text) if owners else ():
        owner = owners[_without_zeros(found[0])]
        if len(owner) == 1 and not re.search(r"\w", passage.after(found.end())):
            field = Field("answered", owner[0])
            is_whole_reply = found[0] == passage.text.rstrip(".")
            mention = Mention(field, found.start(), found.end(), needs_marking=not is_whole_reply)
            yield _weighed_by_position(passage, mention)


def _without_zeros(number: str) -> str:
    return number.rstrip("0").rstrip(".") if "." in number else number


def _is_a_word(passage: Passage, start: int) -> bool:
    """Whether a letter is an article, a pronoun or an initial, as in "A bee" and "A. dorsata"."""
    if _INITIAL.match(passage.text, start):
        return True
    is_first = passage.text[start] == "I" or _STARTS_SENTENCE.search(passage.before(start))
    return bool(is_first and _ARTICLE.match(passage.text, start))


def _weighed_by_position(passage: Passage, mention: Mention) -> Mention:
    """Raise a mention's weight if the mention is alone on its line or begins the line."""
    word = _OPTION_WORD.search(passage.text, max(0, mention.start - 9), mention.start)
    start = word.start() if word and not word[0].lower().startswith("answer") else mention.start
    if passage.is_whole_line(start, mention.end):
        return mention._replace(weight=Weight.ALONE)
    is_lettered = _LETTER.match(passage.text, mention.start)
    goes_on = _HEADS_LINE.match(passage.text, mention.start + 1 if is_lettered else mention.end)
    is_leading = goes_on and passage.starts_line(start)
    return mention._replace(weight=Weight.LEADING) if is_leading else mention


CHOICE = AnswerFormat(
    "choice",
    "an option's letter",
    ("choice",),
    parse_choice,
    pattern=lambda switches: " ?[A-Z]",
    schema=lambda switches: {"answer": schemas.one_of(ascii_uppercase)},
    typical_tokens=lambda switches: 2,
)
"""The format of a strategy's multiple-choice questions. No manifest names it."""
