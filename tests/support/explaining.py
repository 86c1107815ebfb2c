"""Two models that explain their answers, and a judge of them."""

from pathlib import Path

from .command import evaluate
from .specimens import KNOWN, Specimens, lines, made_up_lineages, photo_number

JUDGE = "claude-sonnet-4-6"


class Explaining:
    """gpt-4o names all 16 species, and cites spots for 12, which the judge finds diagnostic.

    Claude names 8 and cites spots for those. Its last 4 replies hold no explanation.
    """

    def __init__(self, provider):
        self.data = Specimens(Path("insects"), made_up_lineages(16), [], 1)
        provider.script = self._answer

    def evaluate(self):
        flags = ["--backend", "claude-haiku-4-5", "--name", "G", "--name", "C"]
        return evaluate(self.data, *flags, "--set", "explain=on")

    def _answer(self, asked):
        if "overreach" in asked.text + (asked.system or ""):
            diagnostic = "yes" if "seven spots" in asked.text else "no"
            return f"diagnostic: {diagnostic}\ninvented: no\nspeculation: no\noverreach: no"
        number, is_gpt = photo_number(asked), asked.model == "gpt-4o"
        if number < (12 if is_gpt else 8):
            wings = "red" if is_gpt else "black"
            return f"{self.data.perfect(asked)}\nCharacters: seven spots on {wings} wings."
        if is_gpt:
            return f"{self.data.perfect(asked)}\nCharacters: it looks so."
        return lines(KNOWN[0]) + ("\nCharacters: it looks so." if number < 12 else "")
