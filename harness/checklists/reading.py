"""Read a checklist's rows: Darwin Core or ColDP of any size, or a plain table."""

import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

from ..core import InputError
from ..files.tables import read_table
from ..taxa.lineage import lineage_names
from ..taxa.names import read_name
from ..taxa.ranks import GROUPING_RANKS, RANKS, rank_called, rank_suggested_by, ranks_above
from ..taxa.spelling import plain_letters
from .lists import lineage_in, listed_rows

TaxonRow = tuple[str, str, str, str, str, str, str, str]
"""id, parent id, accepted id, name, rank, status, order and family."""

DOUBTFUL = "doubtful"
"""The status of a name that is accepted only tentatively."""
_CORE_FILES = ("taxon.tsv", "taxon.txt", "taxa.txt", "taxa.csv", "taxon.csv")
_IDS = ("taxonID", "parentNameUsageID", "acceptedNameUsageID")
_TERMS = (*_IDS, "scientificName", "taxonRank", "taxonomicStatus", *GROUPING_RANKS)
_COLDP_FILES = ("nameusage.tsv", "nameusage.txt", "nameusage.csv")
_COLDP_TERMS = {
    "id": "taxonID",
    "parentid": "parentNameUsageID",
    "rank": "taxonRank",
    "status": "taxonomicStatus",
}
"""The Darwin Core term for each ColDP column. In ColDP, a synonym's parent is its accepted name."""
_NO_USAGE = ("misapplied", "bare name", "bare_name")
_NAME = (
    r"^(?:[×†] ?|x )?(?P<genus>\p{Lu}[\p{Ll}-]+)(?: \(\p{Lu}\p{Ll}+\))?"
    r"(?: (?:× ?|x )?(?P<epithet>(?:[dlmo]['’])?\p{Ll}[\p{Ll}-]+)(?P<formula>.* [×x] \p{Lu})?)?"
)
_ALIASES = dict.fromkeys(["accepted_name", "valid_name", "ncbi_name", "gbif_accepted"], "accepted")
_ALIASES |= {"synonym": "name", "name_class": "status"}


def checklist_rows(path: Path, skipped: list[str]) -> tuple[Iterator[TaxonRow], bool]:
    """Return the rows, and whether they list all valid names rather than only synonym pairs.

    As the rows are read, pairs that cannot be used are added to `skipped`.
    """
    with path.open("rb") as file:
        head = file.read(4096)
    is_archive = head.startswith(b"PK") and path.suffix.lower() == ".zip"
    has_terms = b"scientificname" in head.lower() and b"taxonid" in head.lower()
    if is_archive or has_terms or path.name.lower() in (*_CORE_FILES, *_COLDP_FILES):
        return _darwin_core(path, is_archive), True
    try:
        next(read_table(path, ["name", "accepted"], aliases=_ALIASES), None)
    except InputError as not_pairs:
        if not (lineages := _lineages(path)):
            raise InputError(
                f"{not_pairs} Or else: {', '.join(RANKS)}. Or write one species to a line."
            ) from None
        return _rows_of(lineages), True
    return _pairs(path, skipped), False


def _pairs(path: Path, skipped: list[str]) -> Iterator[TaxonRow]:
    """Yield two rows, the accepted name and its synonym, for each row of a table of synonyms."""
    for number, cells, _ in read_table(
        path, ["name", "accepted"], ["rank", "status", *GROUPING_RANKS], _ALIASES
    ):
        rank = rank_called(cells["rank"]) if cells["rank"] else _likely_rank(cells["accepted"])
        synonym, valid = (read_name(cells[key], rank or "genus") for key in ("name", "accepted"))
        name, accepted = synonym.field.value, valid.field.value
        is_complete = rank != "species" or (" " in (name or "") and " " in (accepted or ""))
        # What a subspecies is a synonym of says nothing about its species.
        if rank and name and accepted and is_complete and not synonym.subspecies:
            key, above = f"{accepted} {cells['family']}", (cells["order"], cells["family"])
            status = "misspelling" if "misspel" in cells["status"].lower() else "synonym"
            yield key, "", "", accepted, rank, "accepted", *above
            yield "", "", key, name, rank, status, *above
        elif cells["name"] or cells["accepted"]:
            skipped.append(f"{cells['name']} (row {number})")


def _likely_rank(name: str) -> str:
    if " " in (read_name(name, "species").field.value or ""):
        return "species"
    suggested = rank_suggested_by(name)
    return suggested if suggested in RANKS else "genus"


def _lineages(path: Path) -> list[tuple[str, ...]]:
    """Read a table with every rank, or a list that is mostly of species. Otherwise return []."""
    try:
        return [lineage_names(row.cells) for row in read_table(path, RANKS)]
    except InputError:
        listed = [lineage_in(cells) for cells in listed_rows(path)]
    return listed if sum(bool(species) for *_, species in listed) > len(listed) / 2 else []


def _rows_of(lineages: Iterable[tuple[str, ...]]) -> Iterator[TaxonRow]:
    seen = set()
    for lineage in lineages:
        names = dict(zip(RANKS, lineage, strict=True))
        for rank, name in names.items():
            family = "" if rank == "order" else names["family"]
            row = ("", "", "", name, rank, "accepted", names["order"], family)
            if name and row not in seen:
                seen.add(row)
                yield row


def _darwin_core(path: Path, is_archive: bool) -> Iterator[TaxonRow]:
    import pyarrow

    damage = zipfile.BadZipFile, pyarrow.ArrowInvalid, ElementTree.ParseError
    try:
        with ExitStack() as stack:
            if is_archive:
                archive = stack.enter_context(zipfile.ZipFile(path))
                members = {Path(name).name.lower(): name for name in archive.namelist()}
                meta = archive.read(members["meta.xml"]) if "meta.xml" in members else b""
                file = stack.enter_context(archive.open(members[_core_among(members, meta, path)]))
            else:
                file, beside = stack.enter_context(path.open("rb")), path.with_name("meta.xml")
                meta = beside.read_bytes() if beside.is_file() else b""
            yield from _stream(file, meta, path)
    except damage as error:
        raise InputError(
            f"--taxonomy {path}: this is not a whole Darwin Core checklist "
            f"({str(error)[:200]}). Get a fresh copy."
        ) from None


def core_file_in(folder: Path) -> Path:
    """Find the table of names in an unpacked archive."""
    files = {file.name.lower(): file for file in folder.iterdir()}
    meta = files["meta.xml"].read_bytes() if "meta.xml" in files else b""
    return files[_core_among(files, meta, folder)]


def _core_among(files: Collection[str], meta: bytes, archive: Path) -> str:
    """Choose the file that meta.xml calls the core, or else one with a usual name.

    `files` and the result are in lower case.
    """
    stated = ""
    with suppress(ElementTree.ParseError):
        stated = ElementTree.fromstring(meta).findtext("{*}core/{*}files/{*}location", "")
    for name in (Path(stated.strip()).name.lower(), *_CORE_FILES, *_COLDP_FILES):
        if name in files:
            return name
    raise InputError(
        f"--taxonomy {archive} has no table of names, such as Taxon.tsv or NameUsage.tsv. "
        "Download the checklist as a Darwin Core Archive."
    )


def _headings(header: list[str], meta: bytes) -> tuple[list[str], bool]:
    """The Darwin Core term of each column, and whether the first line is a header."""
    keys = [cell.strip('" ').rpartition(":")[2].lower() for cell in header]
    terms = {term.lower(): term for term in _TERMS}
    if "scientificname" not in keys:
        return _columns_in(meta, len(keys)), False
    terms |= {key: term for key, term in _COLDP_TERMS.items() if term.lower() not in keys}
    return [terms.get(key, key) for key in keys], True


def _stream(file: IO[bytes], meta: bytes, path: Path) -> Iterator[TaxonRow]:
    import pyarrow
    import pyarrow.compute as arrow
    import pyarrow.csv

    first = file.readline().decode("utf-8-sig", "replace").rstrip("\r\n")
    delimiter = max("\t,;", key=first.count)
    columns, has_header = _headings(first.split(delimiter), meta)
    if not has_header:
        file.seek(0)
    if missing := [
        term for term in ("taxonID", "scientificName", "taxonRank") if term not in columns
    ]:
        raise InputError(f"--taxonomy {path}: no column is called {', '.join(missing)}. Add it.")
    is_coldp = "parentid" in first.lower() and "acceptedNameUsageID" not in columns
    reader = pyarrow.csv.open_csv(
        file,
        pyarrow.csv.ReadOptions(column_names=columns, block_size=1 << 22, use_threads=False),
        # The published tab-separated files quote nothing, and do hold stray quotes.
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            quote_char='"' if delimiter != "\t" or first.startswith('"') else False,
            invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(_TERMS, pyarrow.string()),
            include_columns=_TERMS,
            include_missing_columns=True,
        ),
    )
    for batch in reader:
        cells: dict[str, Any] = {term: batch[term] for term in _TERMS}
        names = arrow.replace_substring(cells["scientificName"], "\xa0", " ")
        parts = arrow.extract_regex(names, _NAME).flatten()
        ranks, statuses = (arrow.utf8_lower(cells[t]) for t in ("taxonRank", "taxonomicStatus"))
        ids, above = ([cells[term] for term in terms] for terms in (_IDS, GROUPING_RANKS))
        ordered = (
            arrow.fill_null(c, "").to_pylist() for c in [*ids, *parts, ranks, statuses, *above]
        )
        for key, parent, accepted, genus, epithet, formula, rank, status, order, family in zip(
            *ordered, strict=True
        ):
            if genus and not formula and status not in _NO_USAGE:
                has_epithet = epithet and rank not in ranks_above("species")
                is_synonym = "synonym" in status or accepted not in ("", key)
                name = f"{genus} {epithet}" if has_epithet else genus
                if not name.isascii() or "'" in name:
                    name = plain_letters(name).replace("'", "")
                if is_synonym:
                    accepted, status = parent if is_coldp else accepted, "synonym"
                elif status != DOUBTFUL:
                    status = "accepted"
                yield key, parent, accepted, name, rank, status, order, family


def _columns_in(meta: bytes, count: int) -> list[str]:
    """Name the columns of a file that has no header, from the archive's meta.xml."""
    columns = [f"column{index}" for index in range(count)]
    core = ElementTree.fromstring(meta).find("{*}core") if meta else None
    for element in [] if core is None else core:
        if (index := int(element.get("index", count))) < count:
            columns[index] = element.get("term", "taxonID").rpartition("/")[2]
    return columns
