"""A reply as plain text, with the positions of its corrections and headings."""

import re
from bisect import bisect_right
from functools import cached_property
from typing import Self

from . import cues
from .unwrapping import in_italics, unwrapped

_NEARBY = 200
"""Cues are looked for this close to an answer, which keeps the time linear in a reply's length."""
_QUOTATION = re.compile(r'(?<=\w )"[^"\n]{1,400}"|(?<=\w[:,] )"[^"\n]{1,400}"')
_REST_OF_LINE = re.compile(r" ?:? ?([^\n]*)\n*")


class Passage:
    """The text in which answers are searched for. Every `place` is an index into `text`."""

    def __init__(self, reply: str) -> None:
        self.reply = reply

    @classmethod
    def of_plain(cls, text: str) -> Self:
        """A passage of text that is already unwrapped, such as a part of another passage."""
        passage = cls(text)
        passage.text = text
        return passage

    @cached_property
    def text(self) -> str:
        return unwrapped(self.reply)

    @cached_property
    def italics(self) -> frozenset[str]:
        return in_italics(self.reply)

    @cached_property
    def lines(self) -> list[tuple[int, str]]:
        """The start and the text of each line that is not blank."""
        return [(line.start(), line[0]) for line in re.finditer(".+", self.text)]

    @cached_property
    def corrections(self) -> list[re.Match[str]]:
        if not cues.MAY_CORRECT.search(self.text.casefold()):
            return []
        return list(cues.CORRECTS.finditer(self._unquoted))

    def corrections_before(self, place: int) -> int:
        return bisect_right(self.corrections, place, key=re.Match.start)

    def heading_over(self, place: int) -> str | None:
        """The kind of the heading that governs a place: a group's name in `cues.HEADING`."""
        at = bisect_right(self._sections, place, key=lambda section: section[0])
        return self._sections[at - 1][1] if at else None

    def before(self, place: int) -> str:
        """The sentence up to a place. It runs over a line break that follows a colon."""
        return cues.SENTENCE_END.split(self.text[max(0, place - _NEARBY) : place])[-1].lstrip()

    def after(self, place: int) -> str:
        """The rest of the line."""
        return self.text[place : place + _NEARBY].partition("\n")[0]

    def starts_line(self, place: int) -> bool:
        return not self.text[max(0, place - 4) : place].rpartition("\n")[2].strip("\"'([| ")

    def is_whole_line(self, start: int, end: int) -> bool:
        return self.starts_line(start) and not re.search(r"\w|[?✗✘❌✓✔✅]", self.after(end))

    @cached_property
    def _unquoted(self) -> str:
        """The text with quotations blanked, so that cues in what a judge quotes have no effect."""
        return _QUOTATION.sub(lambda quoted: "_" * len(quoted[0]), self.text)

    @cached_property
    def _sections(self) -> list[tuple[int, str | None]]:
        """The start of each section, with the kind of its heading.

        An answer's heading applies until the next heading, and any other to its line or paragraph.
        """
        headings = list(cues.HEADING.finditer(self._unquoted))
        limits = [heading.start() for heading in headings[1:]] + [len(self.text)]
        sections: list[tuple[int, str | None]] = []
        for heading, limit in zip(headings, limits, strict=False):
            sections.append((heading.start(), heading.lastgroup))
            rest = _REST_OF_LINE.match(self.text, heading.end(), limit)
            if rest and heading.lastgroup not in ("final", "marked"):
                end = rest.end(1) if rest[1] else self.text.find("\n\n", rest.end(), limit)
                if end >= 0:
                    sections.append((end, None))
        revisions = [(correction.start(), None) for correction in self.corrections]
        return sorted(revisions + sections, key=lambda section: section[0])
