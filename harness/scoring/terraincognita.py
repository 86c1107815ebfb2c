"""TerraIncognita's scores by its authors' own rules, for comparison with the published table.

Those rules are kept with their faults: a bold label reads as Unknown, and case matters.
"""

from ..core import Scored
from ..stats import Combined, Statistic
from ..taxa import RANKS, read_lineage, read_name
from .ranks import SPLITS
from .sheet import Sheet

UNKNOWN = "Unknown"


def paper_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """Macro F1 over every label in the truth or the answers, with Unknown as a class.

    Discovery counts a known photo that is given any species and a novel photo that is given none.
    Its "F1" is 2a / (1 + a), where a is the share of such successes in both splits together.
    """
    answers = {row.sample.id: _parse(row.text) for row in sheet}

    def discovered(row: Scored) -> bool:
        return (answers[row.sample.id]["species"] == UNKNOWN) == (row.sample.split == "novel")

    splits = {split: sheet.split(split) for split in SPLITS}
    scores: dict[str, Statistic] = {
        f"paper/{split}/{rank}/f1": rows.macro_f1(
            (_label(row, rank) for row in rows),
            (answers[row.sample.id][rank] for row in rows),
            count_predicted=True,
        )
        for split, rows in splits.items()
        for rank in RANKS
    }
    scores |= {f"paper/discovery/{split}": rows.share(discovered) for split, rows in splits.items()}
    scores["paper/discovery/f1"] = Combined(lambda a: 2 * a / (1 + a), sheet.share(discovered))
    return scores


def _parse(text: str) -> dict[str, str]:
    names = dict.fromkeys(RANKS, UNKNOWN)
    for line in text.splitlines():
        label, colon, name = line.strip().partition(":")
        if colon and label.lower() in names:
            names[label.lower()] = name.strip()
    return names


def _label(row: Scored, rank: str) -> str:
    """The tidied label, with a species as an epithet or a binomial as its table has it."""
    labels = row.sample.tags.get("as_written", row.sample.target)  # The authors resolve no names.
    name = read_lineage(labels)[rank].value
    if name and rank == "species":
        written = read_name(labels[rank], rank).field.value
        name = name if " " in (written or name) else name.split()[1]
    return str(name or UNKNOWN)
