"""The roles: what each column of an export is for, whatever it is called."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ..core import unknown_name
from ..files.tables import column_key
from ..taxa.ranks import ALL_RANKS


class Role(NamedTuple):
    """The headings by which a role's column is recognised."""

    headings: tuple[str, ...] = ()
    """The usual headings besides the role's own name. If a table has several, the first is used."""
    no_value: re.Pattern[str] | None = None
    """The pattern of cells that count as blank.

    A role with this pattern reads all its columns, and takes each row's first cell with a value.
    """
    heading_pattern: str = ""
    """For a role with `no_value`: a pattern of further headings, as `column_key` spells them."""


_NO_ID = re.compile(r"s\.? ?n\.?|sine numero|n/?a|nan|none|null|unknown|[-?]*", re.IGNORECASE)
NO_OR_BLANK = re.compile(
    r"open|f|false|falsch|faux|falso|onwaar|no?|nein|non|absent|0+(?:[.,]0*)?|#?n/?a|nan|none|null|-?",
    re.IGNORECASE,
)
_PHOTO_HEADINGS = (
    "filename",
    "photo_name",
    "image_name",
    "file_path",
    "image_path",
    "path",
    "image",
)
_LINK_HEADINGS = ("image_url", "photo_url")
_STATION_HEADINGS = tuple(
    f"{word}{ending}"
    for word in ("station", "camera_station", "deployment", "camera", "cam", "trap")
    for ending in ("", "_id", "_name")
)
_SECRET = "(hide|hidden|secret|private|confidential|restricted)"
_PLACE = "(location|locality|site|place|coordinates|coords)"
_TIME_HEADINGS = (
    "DateTimeOriginal",
    "DateTime",
    "timestamp",
    "capture_time",
    "date_captured",
    "taken",
)

ROLES = {
    "file": Role(
        (*_PHOTO_HEADINGS, "photo", "associatedMedia", "accessURI", "identifier", *_LINK_HEADINGS)
    ),
    "folder": Role(("RelativePath", "directory")),
    "link": Role(_LINK_HEADINGS),
    **dict.fromkeys(ALL_RANKS, Role()),
    "scientificName": Role(("taxon", "latin_name")),
    "specificEpithet": Role(),
    "infraspecificEpithet": Role(("subspecies", "subspecies_name", "taxon_subspecies_name")),
    "taxonRank": Role(),
    "occurrenceStatus": Role(),
    "identifiedBy": Role(("classifiedBy", "labelled_by", "labeled_by", "annotator", "determiner")),
    "classificationMethod": Role(("identification_method", "id_method", "label_source", "source")),
    "verified": Role(("identificationVerificationStatus", "reviewed", "validated")),
    "identificationQualifier": Role(),
    "label": Role(("category",)),
    "vernacularName": Role(("common_name",)),
    "empty": Role(("is_empty", "is_blank", "img_empty"), NO_OR_BLANK),
    "people": Role(("human",), NO_OR_BLANK),
    "split": Role(),
    "specimen": Role(("specimen_id", "organismID", "catalogNumber", "occurrenceID"), _NO_ID),
    "institution": Role(("institutionCode", "museum")),
    "collection": Role(("collectionCode",)),
    "event": Role(
        (
            *("eventID", "seq_id", "sequence_id", "burst", "burst_id", "cluster"),
            *("sequence", "trigger_id", "visit_id"),
        ),
        _NO_ID,
    ),
    "station": Role(_STATION_HEADINGS),
    "site": Role(("site_id", "site_name", "locationID", "locationName", "location", "plot")),
    "time": Role((*_TIME_HEADINGS, "eventTime")),
    "place": Role(("locality", "location", "country")),
    "country": Role(("countryCode",)),
    "date": Role(("eventDate",)),
    "withheld": Role(
        (
            *("informationWithheld", "dataGeneralizations", "obscured", "coordinates_obscured"),
            *("geoprivacy", "taxon_geoprivacy", "sensitive", "is_sensitive", "sensitive_species"),
        ),
        NO_OR_BLANK,
        r".*(sensitiv|sensib|obscured|withheld|geoprivacy|generali[sz]ed).*"
        rf"|{_SECRET}{_PLACE}|{_PLACE}(is)?{_SECRET}",
    ),
    "confidence": Role(("score", "probability")),
    "reply": Role(("response",)),
}
NAME_ROLES = (*ALL_RANKS, "scientificName", "specificEpithet", "taxonRank")
CLASS_ROLES = ("label", "vernacularName", "species", "class", "scientificName")
"""The roles that may hold a table's classes. The first that has any value is used."""
SAVED_AS = "saved as"
"""A derived cell: other paths that the photo may have been saved under, one to a line."""
UNREVIEWED = "unreviewed"
"""A derived cell, which is filled if a machine gave the label and nobody has checked it."""
LABEL_ROLES = (*NAME_ROLES, "infraspecificEpithet", "label", "vernacularName", "empty")
NO_LABEL = dict.fromkeys(LABEL_ROLES, "")
_FURTHER = re.compile(
    r"(?P<before>second(?:ary)?|third|other|additional)(?P<of>.+)"
    r"|(?P<stem>.+?)(?P<after>[1-9]|(?<=species)[bcd])"
)


def further_species(heading: str) -> tuple[str, str] | None:
    """Split a heading such as Species2 into the key of the repeated heading and the repeat: "2"."""
    if not (found := _FURTHER.fullmatch(column_key(heading))):
        return None
    return found["of"] or found["stem"], found["before"] or found["after"]


def usual_headings() -> dict[str, str]:
    """The role of each heading that needs no --column. A Darwin Core prefix is allowed."""
    plain = {h: name for name, role in reversed(ROLES.items()) for h in (name, *role.headings)}
    return plain | {f"dwc:{heading}": name for heading, name in plain.items()}


def read_roles(chosen: Mapping[str, str]) -> dict[str, str]:
    """Check the roles given to --column, and replace each alias by the role's own name."""
    known = {column_key(heading): role for heading, role in usual_headings().items()}
    known |= {column_key(role): role for role in ROLES}
    if unknown := next((role for role in chosen if column_key(role) not in known), None):
        raise unknown_name("--column", "role", unknown, ROLES)
    return {known[column_key(role)]: heading for role, heading in chosen.items()}
