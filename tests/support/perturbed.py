"""Two models that fail under different perturbations."""

import io
from pathlib import Path

from PIL import Image

from .specimens import KNOWN, Specimens, lines, made_up_lineages, photo_number

SPECIES = 16


class Fragile:
    """gpt-4o knows every species, but only half at 128 pixels and none at 64.

    gpt-4.1 knows half of them. A paraphrase changes its wrong names, and so not its score.
    """

    def __init__(self, provider):
        self.data = Specimens(Path("insects"), made_up_lineages(SPECIES), [], 1, size=(200, 150))
        provider.script = self._answer

    def _answer(self, asked):
        number = photo_number(asked)
        if asked.model == "gpt-4o":
            known = {64: 0, 128: SPECIES // 2}.get(Image.open(io.BytesIO(asked.photos[0])).width)
            is_right = known is None or number < known
            return self.data.perfect(asked) if is_right else lines(KNOWN[0])
        if number < SPECIES // 2:
            return self.data.perfect(asked)
        return lines(KNOWN[0] if "Which organism" in asked.text else KNOWN[1])
