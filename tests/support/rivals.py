"""Models of known skill, and a user's own table with columns of its own."""

from pathlib import Path

from .layouts import write_photo, write_table
from .specimens import HEADER, KNOWN, Specimens, lines, made_up_lineages, photo_number

MODELS = ["gpt-4o", "gpt-4.1", "claude-sonnet-4-6"]


def wrong_on(data, numbers_by_model):
    """A script that gives the same wrong lineage for some photos of each model."""

    def script(asked):
        is_wrong = photo_number(asked) in numbers_by_model.get(asked.model, ())
        return lines(KNOWN[0]) if is_wrong else data.perfect(asked)

    return script


def one_of_each(species):
    """A photo of each of so many species: the fewest requests for that number of clusters."""
    return Specimens(Path("insects"), made_up_lineages(species), [], 1)


def backend_flags(models):
    return [word for model in models for word in ("--backend", model)]


class Survey:
    """Two photos of each species. `columns` gives each of the user's columns by photo number."""

    task = "own-taxa"

    def __init__(self, species, delimiter=",", **columns):
        self.root = Path("survey")
        self.lineages = [lineage for lineage in made_up_lineages(species) for _ in range(2)]
        self.names = [f"{number:03}.jpg" for number in range(len(self.lineages))]
        for number, name in enumerate(self.names):
            write_photo(self.root / name, number)
        self.write(delimiter, **columns)

    def write(self, delimiter=",", **columns):
        rows = [
            [name, *lineage, *(cell(number) for cell in columns.values())]
            for number, (name, lineage) in enumerate(zip(self.names, self.lineages, strict=True))
        ]
        write_table(self.root / "labels.csv", ["file", *HEADER[1:], *columns], rows, delimiter)

    def perfect(self, asked):
        return lines(self.lineages[photo_number(asked)])
