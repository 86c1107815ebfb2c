"""Small data sets in the layouts of BioInteract, INQUIRE-Rerank and the multi-species set."""

import hashlib
import re
from itertools import zip_longest

import pyarrow as pa
import pyarrow.parquet as pq

from .specimens import photo_bytes, photo_number

LINK = "https://photos.invalid/{}/medium.JPEG"
TRIPLETS = [
    ("Vespa crabro", "eats", "Apis mellifera"),
    ("Apis mellifera", "visitsFlowersOf", "Bellis"),
    ("Cotesia glomerata", "parasitoidOf", "Pieris brassicae"),
    ("Formica rufa", "interactsWith", "Aphis fabae"),
    ("Mantis religiosa", "eats", "Mantis religiosa"),
]
COMMON = {
    "Vespa crabro": ["European hornet", "hornet"],
    "Apis mellifera": ["honey bee"],
    "Bellis": [],
}


def write_rows(path, rows, rows_per_group=20):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=rows_per_group)


def interaction_row(triplet, link):
    source, relation, target = triplet
    return {
        "sourceTaxonName": source,
        "sourceTaxonRank": "species",
        "targetTaxonName": target,
        "interactionTypeName": relation,
        "year": "2021",
        "sourceVernacularName": COMMON.get(source),
        "targetVernacularName": COMMON.get(target),
        "imageURL": link,
    }


class BioInteract:
    """The photos lie in images/ under the SHA-1 of their links, so nothing is downloaded."""

    task = "biointeract"

    def __init__(self, root, triplets=TRIPLETS, photos_each=2):
        self.root, self.shown = root, [t for t in triplets for _ in range(photos_each)]
        (root / "images").mkdir(parents=True)
        self.rows = [interaction_row(t, LINK.format(n)) for n, t in enumerate(self.shown)]
        for number, row in enumerate(self.rows):
            name = hashlib.sha1(row["imageURL"].encode()).hexdigest()
            # The colours repeat after 8,000 photos, and the padding keeps the files distinct.
            photo = photo_bytes(number) + bytes(number // 8000)
            (root / f"images/{name}.jpeg").write_bytes(photo)
        self.save()

    def save(self):
        write_rows(self.root / "BioInteract/train-00000.parquet", self.rows)

    def names_match(self, asked):
        source, _, target = self.shown[photo_number(asked)]
        rest = statement(asked).replace(source, "").replace(target, "")
        return not re.search(r"\b(?!Another|The)[A-Z]", rest)

    def is_true(self, asked):
        """Worked out from the sentence's grammar, as a model that sees everything would."""
        source, relation, target = self.shown[photo_number(asked)]
        said = statement(asked)
        if not self.names_match(asked):
            return False
        if relation == "interactsWith" or source == target or "together" in said:
            return True
        passive = bool(re.search(r" by | has .* as a parasitoid", said))
        subject = target if passive else source
        return said.removeprefix("The flowers of ").startswith(subject)


def statement(asked):
    return re.search(r"(?:Statement|Description): (.*)", asked.text)[1]


class Inquire:
    task = "inquire-rerank"

    def __init__(self, root, relevance):
        """`relevance` maps each query to its candidates' 0 or 1."""
        self.root, self.relevant, rows = root, [], []
        for query, marks in relevance.items():
            for mark in marks:
                number = len(rows)
                self.relevant.append(mark)
                rows.append(
                    {
                        "image": {"bytes": photo_bytes(number), "path": f"{number}.jpg"},
                        "query": query,
                        "relevant": mark,
                        "clip_score": 1 - number / 1000,
                        "inat24_image_id": number,
                        "supercategory": "Behavior",
                    }
                )
        write_rows(root / "data/test-00000-of-00002.parquet", rows[::2])
        write_rows(root / "data/test-00001-of-00002.parquet", rows[1::2])
        write_rows(root / "data/validation-00000-of-00001.parquet", rows[:1])
        write_rows(root / "data/train-00000-of-00001.parquet", [rows[0] | {"query": "stale"}])


class MultiSpecies:
    task = "multispecies"

    def __init__(self, root, scenes, photos=None):
        """Each scene is (source, [(order, family, genus, epithet, role, box), ...]).

        An organism may end with its kingdom, phylum and class.
        """
        self.root, self.scenes = root, scenes
        photos = photos or [photo_bytes(number, (64, 48)) for number in range(len(scenes))]
        columns = (
            "order",
            "family",
            "genus",
            "species",
            "role",
            "bbox_px",
            "kingdom",
            "phylum",
            "class",
        )
        rows = [
            {
                "image_id": f"ENA24 : ../{number}",
                "source_benchmark": source,
                "image": {"bytes": photos[number], "path": None},
                "n_species_in_image": len(organisms),
                "species_idx": index,
            }
            | dict(zip_longest(columns, organism))
            for number, (source, organisms) in enumerate(scenes)
            for index, organism in enumerate(organisms)
        ]
        write_rows(root / "data/all.parquet", rows)
