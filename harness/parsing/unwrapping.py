"""Reduce a reply to plain text, without thinking, control tokens, JSON, LaTeX and Markdown."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

from ..core import clean_text

BETWEEN_ENTRIES = "---"
"""The line that separates the objects of a JSON list."""

_THOUGHT = "think|thinking|thought|reasoning|scratchpad"
_THOUGHT_TAG = re.compile(
    rf"""(?=[<\[◁a])  # Every tag must start with one of these, which makes a scan faster.
    (?:(?P<opens>
        [<\[◁](?:\w{{1,12}}:)?(?:{_THOUGHT})[>\]▷] | <\|(?:begin_of|start)_(?:{_THOUGHT})\|>
      | <\|channel\|?>(?:thought|analysis) | <unused94>
    ) | [<\[◁]/(?:\w{{1,12}}:)?(?:{_THOUGHT})[>\]▷] | <\|end(?:_of)?_(?:{_THOUGHT})\|>
      | <channel\|> | <\|channel\|>final | assistantfinal | <unused95>)""",
    re.VERBOSE | re.IGNORECASE,
)
_CONTROL_TOKEN = re.compile(
    r"<[|｜][^<>\s]{1,40}>|<\w{1,30}\|>|</?s>|\[/?(?:INST|EOS|END)\]"
    r"|</?(?:(?:start|begin|end)_of_\w{1,20}|eos|bos|eot|eom|pad|unk|\w{1,12}:(?:eos|bos))>"
)

_OBJECT_OR_LIST = re.compile(r'(?:\[\s{0,40})?\{\s{0,80}"|^\[\s{0,80}"', re.MULTILINE)
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_HOLDS_JSON = re.compile(r'\{(?:\s|\\[nrt]){0,80}\\"')
_MAX_ATTEMPTS = 200  # A failed one may read to the end of the reply.
_DEEPEST = 6
_SIDE_KEY = re.compile(
    r"alternat|similar|other|candidate|reject|runner|host|reason|rationale|explan|justif"
    r"|analysis|think|thought|note"
)
_decode = json.JSONDecoder(strict=False).raw_decode

_LATEX_STYLE = re.compile(r"\\(?:text\w{0,4}|math\w{2,4}|emph|mbox|underline)\{([^{}]{0,400})\}")
_LATEX_SIGNS = {r"\\": "\n", r"\times": "×", r"\%": "%", r"\_": "_", r"\&": "&"}
_LATEX = re.compile(
    r"\\(?:\\|times|[%_&,;! ()\[\]]|q?quad|text\w\w|(?:begin|end)\{\w+\*?\}(?:\{[lcr|]+\})?)|\$"
)
_BOXED = re.compile(
    r"\\(?:boxed|fbox)\{((?:[^{}]|\{[^{}]{0,200}\}){0,2000}+)\}"
    r"|<\|begin_of_box\|>([^<]{0,2000})<\|end_of_box\|>"
)
_ANSWER_TAG = re.compile(r"<(/?)(?:final[_ -]?)?(?:answer|final)>", re.IGNORECASE)

_HTML = "[biup]|em|strong|li|ul|ol|span|div|code|pre|h[1-6]|table|thead|tbody|t[rdh]"
_ELEMENT = re.compile(rf"<(?!(?:{_HTML})>)(\w{{2,30}})>([^<]{{0,400}})</\1>", re.IGNORECASE)
_LINE_BREAK_TAG = re.compile(r"<br ?/?>|</(?:li|p|tr|div|h[1-6])>", re.IGNORECASE)
_CELL_TAG = re.compile(r"</t[dh]>", re.IGNORECASE)
_TAG = re.compile(rf"</?(?:{_HTML})>", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w{1,8};")
_SPACES = re.compile(r"[^\S\n]{2,}")
_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\(https?:[^()\s]{1,400}\)")
_STRUCK_OUT = re.compile(r"~~[^~\n]{1,200}~~")
_EMPHASIS = re.compile(r"^```\w{0,12}$|[*`]|(?<!\w)_++|(?<!_)_++(?!\w)", re.MULTILINE)
_ITALICS = re.compile(r"(?:(?<![*\w])(?:\*|\*\*\*|_)|<i>|<em>|\\textit\{)\(?([A-Z][a-z]+ [a-z-]+)")
_BULLET = re.compile(r"(?:[-+•·>#]{1,6}(?![\d-]) {0,4})+")
_NUMBER = re.compile(r"\d{1,3}[.)] +")
_MAY_BE_WRAPPED = re.compile(r"[^A-Za-z0-9 .,:;'\"()%?!/\n-]|  | \n|\n[ \d-]|\A[ \d-]")
"""A quick test: text with none of this is plain lines already."""
_LOOKALIKES = str.maketrans(
    {"’": "'", "‘": "'", "“": '"', "”": '"', "：": ":", "（": "(", "）": ")", "，": ",", "。": "."}
    | {"\xa0": " ", "\u202f": " ", "\u200b": "", "\ufeff": ""}
)


def without_thoughts(text: str) -> str:
    """Drop reasoning blocks, including one that never closes or that the chat template opened."""
    return "\n".join(text[start:end] for start, end in spans_outside_thoughts(text))


def thoughts_in(text: str) -> str | None:
    """The reasoning blocks that `without_thoughts` drops, without their tags."""
    if not _THOUGHT_TAG.search(text):
        return None
    edges = [0, *(edge for span in spans_outside_thoughts(text) for edge in span), len(text)]
    blocks = (text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return "\n\n".join(filter(None, (_THOUGHT_TAG.sub("", one).strip() for one in blocks))) or None


def spans_outside_thoughts(text: str) -> list[tuple[int, int]]:
    """The start and end of each part of the text that `without_thoughts` keeps."""
    kept: list[tuple[int, int]] = []
    start: int | None = 0
    for tag in _THOUGHT_TAG.finditer(text):
        if not tag["opens"]:
            if start is not None:
                kept.clear()
            start = tag.end()
        elif start is not None:
            kept.append((start, tag.start()))
            start = None
    return kept if start is None else [*kept, (start, len(text))]


def unwrapped(text: str) -> str:
    """A reply as plain lines. JSON becomes "key: value", and a box becomes "Final answer:"."""
    if not _MAY_BE_WRAPPED.search(text) and "assistantfinal" not in text.lower():
        return text.strip()
    text = _without_latex(_json_as_lines(_without_json_quoting(without_thoughts(text))))
    if "<" in text:
        text = _without_tags(text)
    text = _LINK.sub(r"\1", _STRUCK_OUT.sub("", _ENTITY.sub(_unescaped, text)))
    lines = [line.strip() for line in _EMPHASIS.sub("", text.translate(_LOOKALIKES)).splitlines()]
    lines = [_without(_BULLET, line) for line in lines]
    if any(line.startswith(("1. ", "1) ")) for line in lines):  # Otherwise keep "85. It is…".
        lines = [_without(_NUMBER, line) for line in lines]
    return _SPACES.sub(lambda run: "\t" if "\t" in run[0] else " ", "\n".join(lines)).strip()


def boxed_texts(text: str) -> list[str]:
    """What each box in a reply holds, as it reads once the reply is unwrapped."""
    plain = _without_latex_styles(without_thoughts(text))
    return [" ".join((box[1] or box[2] or "").split()) for box in _BOXED.finditer(plain)]


def in_italics(text: str) -> frozenset[str]:
    """The first two words of each phrase in italics that begins as a binomial does."""
    return frozenset(_ITALICS.findall(text))


def _unescaped(entity: re.Match[str]) -> str:
    return html.unescape(entity[0])


def _without(prefix: re.Pattern[str], line: str) -> str:
    """The line without this prefix, unless the prefix is the whole line."""
    found = prefix.match(line)
    return line[found.end() :] if found and found.end() < len(line) else line


def _without_latex(text: str) -> str:
    if "\\" not in text and "$" not in text and "_box|>" not in text:
        return text
    return _BOXED.sub(_unboxed, _without_latex_styles(text))


def _without_latex_styles(text: str) -> str:
    for _ in range(2):  # \textbf{\textit{…}}
        text = _LATEX_STYLE.sub(r"\1", text)
    return _LATEX.sub(lambda found: _LATEX_SIGNS.get(found[0], " "), text)


def _unboxed(box: re.Match[str]) -> str:
    """Turn a box into a "Final answer:" line.

    After a label such as "Genus:", a box is only emphasis.
    """
    before = box.string[max(0, box.start() - 20) : box.start()].rstrip(" *").lower()
    is_labelled = before.endswith(":") and not before.endswith(("answer:", "is:"))
    content = box[1] or box[2] or ""
    return content if is_labelled else f"\nFinal answer: {content}\n"


def _without_tags(text: str) -> str:
    text = _ANSWER_TAG.sub(lambda tag: "\n\n" if tag[1] else "\nFinal answer: ", text)
    text = _CELL_TAG.sub(" | ", _LINE_BREAK_TAG.sub("\n", _CONTROL_TOKEN.sub("\n", text)))
    return _ELEMENT.sub(r"\n\1: \2\n", _TAG.sub("", text))


def _without_json_quoting(text: str) -> str:
    """Decode a reply that is one JSON string, and any JSON string in it that holds an object."""
    for _ in range(_DEEPEST):
        whole = text.strip().removeprefix("```json").strip("`\n ")
        if "\\" in whole and _JSON_STRING.fullmatch(whole):
            decoded = _string_in(whole)
        elif _HOLDS_JSON.search(text):
            decoded = _JSON_STRING.sub(_object_in, text)
        else:
            break
        if decoded == text:
            break
        text = decoded
    return text


def _object_in(string: re.Match[str]) -> str:
    return _string_in(string[0]) if _HOLDS_JSON.match(string[0], 1) else string[0]


def _string_in(literal: str) -> str:
    """Decode a JSON string. One with LaTeX in it is not valid JSON, and is left as it is."""
    if _LATEX_STYLE.search(literal) or _BOXED.search(literal):
        return literal
    try:
        return clean_text(_decode(literal)[0])
    except ValueError:
        return literal


def _json_as_lines(text: str) -> str:
    parts, end = [], 0
    attempts = _MAX_ATTEMPTS
    for opening in _OBJECT_OR_LIST.finditer(text):
        if opening.start() < end or not attempts:
            continue
        try:
            value, stop = _decode(text, opening.start())
        except (ValueError, RecursionError):
            attempts -= 1
            continue
        parts += [text[end : opening.start()], *_lines_of("", value, _DEEPEST)]
        end = stop
    return "\n".join([*parts, text[end:]])


def _lines_of(key: str, value: Any, depth: int) -> Iterator[str]:
    label = f"{key}: " if key else ""
    if not depth:
        return
    if isinstance(value, dict):
        yield from _lines_of_object(key, value, depth)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for item in value:
            yield from _lines_of("", item, depth - 1)
            yield BETWEEN_ENTRIES
    elif isinstance(value, list) and not key:
        yield from map(_as_word, value)
    elif isinstance(value, list):
        yield label + (", ".join(map(_as_word, value)) or "none")
    else:
        yield label + _as_word(value)


def _lines_of_object(key: str, value: dict[str, Any], depth: int) -> Iterator[str]:
    keyed = {re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", k).strip(): v for k, v in value.items()}
    lower = {name.lower(): inner for name, inner in keyed.items()}
    key = str(lower.get("rank") or lower.get("criterion") or key)
    own = next((name for name in ("name", "value", "grade", "verdict") if name in lower), None)
    if key and own and len(lower) <= 4 and not isinstance(lower[own], dict):
        yield from _lines_of(key, lower[own], depth - 1)
        return
    main = {name: inner for name, inner in keyed.items() if not _is_side_note(name, inner)}
    for name, inner in (main or keyed).items():
        yield from _lines_of(name, inner, depth - 1)


def _is_side_note(key: str, value: Any) -> bool:
    """Whether a JSON entry holds reasons or runners-up. A yes, a no or a number never does."""
    is_terse = isinstance(value, bool | int | float) or str(value).lower() in ("yes", "no")
    return bool(_SIDE_KEY.match(key.lower())) and not is_terse


def _as_word(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "null" if value is None else str(value)
