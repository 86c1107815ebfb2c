"""The common table: what each column of an export is for, whatever it is called."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from ..core import InputError, some_of, unknown_name, warn_of_input
from ..files.tables import Row, column_key
from ..images.downloads import without_query
from ..taxa.frames import means_people
from ..taxa.ranks import ALL_RANKS, RANKS
from .export import Export


class Role(NamedTuple):
    """What a column may be for."""

    headings: tuple[str, ...] = ()
    """Those besides the role's own name. Of several in one table, the first is used."""
    void: re.Pattern[str] | None = None
    """Cells that say nothing. With this, a row has the first cell that does say something."""


_NO_ID = re.compile(r"s\.? ?n\.?|sine numero|n/?a|nan|none|null|unknown|[-?]*", re.IGNORECASE)
_NOT_SO = re.compile(r"open|false|no?|0|n/?a|nan|none|null|-?", re.IGNORECASE)
_OF_PHOTOS = ("filename", "photo_name", "image_name", "file_path", "image_path", "path", "image")
_OF_LINKS = ("image_url", "photo_url")
_OF_A_SUBJECT = re.compile(r"(species|animal|taxon|label|subject|object|content|tag)s?\d?")

ROLES = {
    "file": Role((*_OF_PHOTOS, "photo", "associatedMedia", "accessURI", "identifier", *_OF_LINKS)),
    "folder": Role(("RelativePath", "directory")),
    "link": Role(_OF_LINKS),
    **dict.fromkeys(ALL_RANKS, Role()),
    "scientificName": Role(("taxon", "latin_name")),
    "specificEpithet": Role(),
    "taxonRank": Role(),
    "identificationQualifier": Role(),
    "label": Role(("category",)),
    "vernacularName": Role(("common_name",)),
    "empty": Role(("is_empty", "is_blank"), _NOT_SO),
    "people": Role(("human",), _NOT_SO),
    "split": Role(),
    "specimen": Role(("specimen_id", "organismID", "catalogNumber", "occurrenceID"), _NO_ID),
    "institution": Role(("institutionCode", "museum")),
    "collection": Role(("collectionCode",)),
    "event": Role(("eventID", "seq_id", "sequence_id", "burst", "burst_id", "cluster"), _NO_ID),
    "place": Role(("locality", "location", "country")),
    "country": Role(("countryCode",)),
    "date": Role(("eventDate",)),
    "withheld": Role(
        (
            *("informationWithheld", "dataGeneralizations", "obscured", "coordinates_obscured"),
            *("geoprivacy", "taxon_geoprivacy", "sensitive", "is_sensitive", "sensitive_species"),
        ),
        _NOT_SO,
    ),
    "confidence": Role(("score", "probability")),
    "reply": Role(("response",)),
}
NAME_ROLES = (*ALL_RANKS, "scientificName", "specificEpithet", "taxonRank")
CLASS_ROLES = ("label", "vernacularName", "species", "class", "scientificName")
"""Of these, the first that has anything in it holds a table's classes."""
SAVED_AS = "saved as"
"""A cell that a reader may derive: other paths that the photo may have, one to a line."""
_BLANK_ROW = dict.fromkeys([*ROLES, SAVED_AS], "")


def usual_headings() -> dict[str, str]:
    """The role of each heading that needs no --column. A Darwin Core prefix is allowed."""
    plain = {h: name for name, role in reversed(ROLES.items()) for h in (name, *role.headings)}
    return plain | {f"dwc:{heading}": name for heading, name in plain.items()}


def read_roles(chosen: Mapping[str, str]) -> dict[str, str]:
    """What --column says, with each role under its own name."""
    known = {column_key(heading): role for heading, role in usual_headings().items()}
    known |= {column_key(role): role for role in ROLES}
    if odd := next((role for role in chosen if column_key(role) not in known), None):
        raise unknown_name("--column", "role", odd, ROLES)
    return {known[column_key(role)]: heading for role, heading in chosen.items()}


class CommonTable:
    """An export's records by role."""

    def __init__(self, export: Export, chosen: Mapping[str, str]) -> None:
        self.export, self._chosen = export, read_roles(chosen)
        self._by_key = {column_key(h.removeprefix("dwc:")): h for h in reversed(export.headings)}
        for role, heading in self._chosen.items():
            if not self._present([heading]):
                raise unknown_name(f"--column {role}", "column", heading, export.headings)
        self._sources = {role: found for role in ROLES if (found := self._headings_for(role))}
        if not self._sources.keys() & {*NAME_ROLES, *CLASS_ROLES, "reply"}:
            self._sources |= self._own_species_column()

    @cached_property
    def columns(self) -> dict[str, str]:
        """The heading in use for each role that has one."""
        return {role: ", ".join(headings) for role, headings in self._sources.items()}

    def is_chosen(self, role: str) -> bool:
        return role in self._chosen

    def rows(self) -> Iterator[Row]:
        """Each has a cell for every role, and in `others` the rest of its record."""
        sources, derive = self._sources, self.export.derive
        single = [(role, found[0]) for role, found in sources.items() if not ROLES[role].void]
        several = [
            (role, found, void) for role, found in sources.items() if (void := ROLES[role].void)
        ]
        hidden = {heading for role, heading in single if role in ("file", "split", *RANKS)}
        unread = self._unread_labels()
        links = sources.get("link", ())
        for number, record, _ in (row for row in self.export.records if row.cells):
            cells = _BLANK_ROW | {role: record.get(heading, "") for role, heading in single}
            for role, headings, void in several:
                given = (record.get(heading, "") for heading in headings)
                cells[role] = next((cell for cell in given if not void.fullmatch(cell)), "")
            if derive:
                derived = derive(record | cells).items()
                cells |= {role: cell for role, cell in derived if role not in self._chosen}
            if any(means_people(record[heading]) for heading in unread if heading in record):
                cells["people"] = "yes"
            if any(cells.values()):
                others = {h: cell for h, cell in record.items() if h not in hidden}
                others |= {h: without_query(others[h]) for h in links if h in others}
                yield Row(number, cells, others)

    def no_labels(self) -> InputError:
        """The error for a table in which no column is known to hold labels."""
        return InputError(
            f"{self.export.source} gives no labels. Add a column called scientificName or label, "
            "or say which holds them with --column scientificName=NAME or --column label=NAME. "
            f"It has: {', '.join(self.export.headings[:40])}. To name unlabelled photos, use "
            "`harness identify`."
        )

    def _unread_labels(self) -> list[str]:
        """Columns with no role that seem to say what a photo shows, and so may say people."""
        used = {heading for headings in self._sources.values() for heading in headings}
        unread = [
            h
            for h in self.export.headings
            if h not in used and _OF_A_SUBJECT.fullmatch(column_key(h))
        ]
        if further := [heading for heading in unread if heading[-1].isdigit()]:
            warn_of_input(
                f"{self.export.source}: {some_of(further)} is not read as labels. For several "
                "species in a photo, put their names in one cell with ; between."
            )
        return unread

    def _headings_for(self, role: str) -> list[str]:
        if role in self._chosen:
            return self._present([self._chosen[role]])
        if self.export.roles.get(role) == "":
            return []
        usual = self._present([self.export.roles.get(role, ""), role, *ROLES[role].headings])
        # A column that the user has given to the labels or the photos is not another such too.
        rivals = (*NAME_ROLES, *CLASS_ROLES, "file")
        taken = self._present([h for other, h in self._chosen.items() if other in rivals])
        free = [heading for heading in usual if heading not in taken]
        return free if ROLES[role].void else free[:1]

    def _present(self, headings: list[str]) -> list[str]:
        keys = dict.fromkeys(column_key(heading.removeprefix("dwc:")) for heading in headings)
        return [self._by_key[key] for key in keys if key and key in self._by_key]

    def _own_species_column(self) -> dict[str, list[str]]:
        """Tools such as Timelapse let each user name the column."""
        found = [h for key, h in self._by_key.items() if re.search("species(name)?$", key)]
        if len(found) != 1:
            return {}
        warn_of_input(
            f"{self.export.source}: taking the labels from the column {found[0]}. For another, "
            "pass --column label=NAME."
        )
        return {"species": found}
