"""BioInteract's tables: which triplet each photo shows, and where the photo is."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from ...core import InputError, PhotoSource, counted, some_of
from ...datasets.dataset import LoadContext
from ...files.folders import portable_name, visible_files
from ...files.tables import TABLE_SUFFIXES, find_table, read_table
from ...images.finding import is_photo
from ...images.sources import MissingPhoto
from .relations import read_relations, relation_key

_TRIPLET = ["sourceTaxonName", "interactionTypeName", "targetTaxonName"]
_OPTIONAL = ["sourceVernacularName", "targetVernacularName", "imageURL", "fileName"]
_ALIASES = {
    "source_taxon": "sourceTaxonName",
    "interaction": "interactionTypeName",
    "target_taxon": "targetTaxonName",
    "vernacularName_x": "sourceVernacularName",
    "vernacularName_y": "targetVernacularName",
    "identifier": "imageURL",
    "file": "fileName",
}
_FIRST_LISTED = re.compile(r"""\[\s*(?:"([^"]*)"|'([^']*)')?.*\]|([^;|]*).*""")

Subset = Literal["benchmark", "all"]
SPLIT = "test"


class Triplet(NamedTuple):
    source: str
    relation: str
    target: str

    def __str__(self) -> str:
        return " ".join(self)

    @property
    def key(self) -> tuple[str, str, str]:
        return self.source.casefold(), relation_key(self.relation), self.target.casefold()


class Sighting(NamedTuple):
    """One photo of one triplet."""

    triplet: Triplet
    link: str
    photo: str
    """The photo's file name."""


class Interactions:
    """The sightings in BioInteract's tables, with the means to word them and find their photos."""

    def __init__(self, context: LoadContext, subset: str, relations: str | None) -> None:
        self._context, path = context, context.path
        self._root = path if path.is_dir() else path.parent
        self._files = dict(visible_files(self._root))
        extra = Path(relations) if relations else find_table(self._root, "relations", context.warn)
        self._relations = read_relations(extra)
        self._common_names: dict[str, str] = {}
        self.sightings = self._phrasable(self._read(subset))

    def is_symmetric(self, triplet: Triplet) -> bool:
        return self._relations[relation_key(triplet.relation)].symmetric

    def statements(self, triplet: Triplet) -> dict[str, dict[str, str]]:
        """Each variant's sentence, with scientific and with common names."""
        relation = self._relations[relation_key(triplet.relation)]
        taxa = [triplet.source, triplet.target]
        common = [self._common_names.get(taxon, taxon) for taxon in taxa]
        if common[0].casefold() == common[1].casefold():  # It could not tell the two taxa apart.
            common = taxa
        plain = relation.statements(*common)
        return {
            variant: {"scientific": sentence, "common": plain[variant]}
            for variant, sentence in relation.statements(*taxa).items()
        }

    def photos(self, sightings: Iterable[Sighting]) -> dict[str, PhotoSource]:
        """Map each `Sighting.photo` to its file beside the data, or else to its download."""
        from ...images.downloads import download_photos

        local = {name.rpartition("/")[2]: f for name, f in self._files.items() if is_photo(name)}
        found: dict[str, PhotoSource] = {}
        links = {}
        for sighting in sightings:
            name = sighting.photo
            if file := self._files.get(name) or local.get(name):
                found[name] = file
            elif sighting.link:
                links[name] = sighting.link
            else:
                found[name] = MissingPhoto(f"there is no photo called {name}")
        fetched = download_photos(dict.fromkeys(links.values()), self._context.photo_cache)
        return found | {name: fetched[link] for name, link in links.items()}

    def _read(self, subset: str) -> list[Sighting]:
        path = self._context.path
        tables = [f for name, f in self._files.items() if name.lower().endswith(TABLE_SUFFIXES)]
        benchmark = next((f for f in tables if f.stem.lower() == "biointeract100"), None)
        tables = [f for f in tables if f != benchmark and f.stem.lower() != "relations"]
        if path.is_file():
            tables, benchmark = [path], None
        elif parquet := [f for f in tables if f.suffix.lower() == ".parquet"]:
            tables = parquet
        else:
            tables = [f for f in tables if f.suffix.lower() != ".txt"]
        if not (tables or benchmark):
            raise InputError(
                f"{path} holds no table of interactions. It needs BioInteract's Parquet files, or "
                f"a table with the columns {', '.join(_TRIPLET)} and imageURL or fileName."
            )
        rows = self._rows([benchmark] if benchmark and not tables else tables)
        found = list(dict.fromkeys(rows))
        return self._within(benchmark, found) if benchmark and subset == "benchmark" else found

    def _within(self, benchmark: Path, sightings: list[Sighting]) -> list[Sighting]:
        """Keep the sightings whose triplets the benchmark's table lists."""
        wanted = {row.triplet.key: row.triplet for row in self._rows([benchmark])}
        keys = {triplet: triplet.key for triplet in {sighting.triplet for sighting in sightings}}
        present = set(keys.values())
        absent = [triplet for key, triplet in wanted.items() if key not in present]
        self._context.warn(
            f"Using {counted(len(wanted) - len(absent), 'triplet')} of {benchmark.name}. For every "
            "row, pass --data-option subset=all."
        )
        if absent:
            self._context.warn(f"{benchmark.name}: no row shows {some_of(absent)}.")
        return [sighting for sighting in sightings if keys[sighting.triplet] in wanted]

    def _rows(self, tables: Iterable[Path]) -> Iterator[Sighting]:
        from ...images.downloads import file_name_of

        shared: dict[Triplet, Triplet] = {}
        for table in tables:
            for _, cells, _ in read_table(table, _TRIPLET, _OPTIONAL, _ALIASES):
                triplet = Triplet(*(cells[name] for name in _TRIPLET))
                for taxon, column in (
                    (triplet.source, "sourceVernacularName"),
                    (triplet.target, "targetVernacularName"),
                ):
                    if taxon not in self._common_names and (name := _first_name(cells[column])):
                        self._common_names[taxon] = name
                file = cells["fileName"] and portable_name(cells["fileName"])
                link = cells["imageURL"]
                photo = file or (link and file_name_of(link))
                yield Sighting(shared.setdefault(triplet, triplet), link, photo)

    def _phrasable(self, sightings: list[Sighting]) -> list[Sighting]:
        """Keep the sightings that are complete and whose relation has a phrasing."""
        complete = [s for s in sightings if all(s.triplet) and s.photo]
        if gaps := len(sightings) - len(complete):
            self._context.warn(f"Left out {counted(gaps, 'row')} with no taxon, relation or photo.")
        uses = Counter(sighting.triplet.relation for sighting in complete)
        if unknown := {r: n for r, n in uses.items() if relation_key(r) not in self._relations}:
            self._context.warn(
                f"Left out {counted(sum(unknown.values()), 'row')} whose relation has no phrasing: "
                f"{some_of(unknown)}. Add them in a relations.csv beside the data."
            )
        return [sighting for sighting in complete if sighting.triplet.relation not in unknown]


def _first_name(cell: str) -> str:
    """The first name in a cell that holds a list, as Parquet, pandas or a person writes one."""
    found = _FIRST_LISTED.fullmatch(cell)
    name = next(filter(None, found.groups()), "").strip() if found else ""
    return "" if name.lower() in ("nan", "none", "null") else name
