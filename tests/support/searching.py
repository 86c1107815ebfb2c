"""A model whose skill depends on its prompt, and a rewriter with a script."""

import re
from itertools import count
from pathlib import Path

from .command import eval_arguments, run
from .provider_replies import Says
from .specimens import KNOWN, NOVEL, Specimens, lines, made_up_lineages, photo_number

GRID = [
    *("--vary", "persona=entomologist,none", "--vary", "abstention=allowed,encouraged"),
    *("--vary", "format", "--vary", "explain"),
]
REWRITER = "gpt-4.1"
GOOD = "Look at the wings first, and then name each rank."


def fenced(instruction):
    return f"Here is a better one.\n```text\n{instruction}\n```"


def least_cap(refused):
    """The --max-cost that a refusal asks for."""
    return float(re.search(r"long reply about \$([\d.]+)\.", refused.err)[1]) + 0.0001


class Searching:
    """The model knows one species in four, and all if its prompt is the good one."""

    def __init__(self, provider, species=20):
        self.provider, provider.script = provider, self.answer
        self.data = Specimens(Path("insects"), made_up_lineages(species), NOVEL, 2)
        self.is_good = lambda asked: "wings" in asked.text or not asked.system
        self.rewrites = (fenced(f"Attempt {n}: name the insect.") for n in count())
        self.says = {}
        """More for each of the model's replies, such as its snapshot."""

    def answer(self, asked):
        if not asked.photos:
            return next(self.rewrites)
        is_right = self.is_good(asked) or photo_number(asked) // 2 % 4 == 0
        return Says(self.data.perfect(asked) if is_right else lines(KNOWN[0]), **self.says)

    def rewrite_as(self, *replies):
        later = self.rewrites
        self.rewrites = (reply for source in (replies, later) for reply in source)

    def arguments(self, *flags):
        return ["optimize", *eval_arguments(self.data, *flags)[1:]]

    def optimize(self, *flags):
        return run(*self.arguments(*flags))

    def rewriting(self, *flags, cap=20):
        return self.optimize("--rewriter", REWRITER, "--max-cost", cap, *flags)

    @property
    def to_rewriter(self):
        return [asked for asked in self.provider.asked if not asked.photos]

    @property
    def billed(self):
        rates = {"gpt-4o": (2.5, 10), REWRITER: (2, 8)}
        return sum(
            (rates[a.model][0] * a.input_tokens + rates[a.model][1] * says.output_tokens(a)) / 1e6
            for a, says in self.provider.answered
        )
