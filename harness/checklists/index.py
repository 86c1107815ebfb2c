"""Index a checklist into SQLite once, so that later commands open it at once."""

import hashlib
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ..core import InputError, counted, digest, log, some_of
from ..files.writing import atomic_path
from ..taxa.ranks import RANKS
from ..taxa.spelling import one_edit_away
from .reading import DOUBTFUL, checklist_rows
from .synonyms import NameUsage

_INDEX_VERSION = 3
_MAX_ANCESTORS = 40


class _Taxon(NamedTuple):
    """A row of the index's table of taxa."""

    id: str
    parent_id: str
    accepted_id: str
    name: str
    rank: str
    status: str
    order: str
    family: str


class Checklist:
    """A checklist file, opened through its index, in which names can be looked up."""

    def __init__(self, path: Path, folder: Path) -> None:
        """Open the checklist, building its index in `folder` if there is none.

        The indexes are only a cache, and any of them can be deleted.
        """
        self.path = path
        try:
            stat = path.stat()
            # Hashing gigabytes takes seconds, so here the file's times stand in for its content.
            identity = [
                _INDEX_VERSION,
                os.fsencode(path.resolve()),
                stat.st_size,
                stat.st_mtime_ns,
                stat.st_ctime_ns,
            ]
            index = folder / f"{digest(identity)[:24]}.sqlite"
            if not index.is_file():
                _build(path, index)
            self._database = sqlite3.connect(index)
            self.digest, self.lists_valid_names, skipped = self._one("SELECT * FROM about")
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"--taxonomy {path} cannot be read or indexed ({error}). Check the path, and that "
                f"there is room in {folder}."
            ) from None
        if skipped:
            log.warning(f"{path}: {skipped}")

    def close(self) -> None:
        self._database.close()

    def look_up(self, rank: str, name: str) -> list[NameUsage]:
        """List the usages of a name. A doubtful usage counts only if there is no other."""
        query = "SELECT * FROM taxa WHERE name = ? AND rank = ?"
        rows = [_Taxon(*row) for row in self._database.execute(query, (name, rank))]
        usages = set()
        for row in [row for row in rows if row.status != DOUBTFUL] or rows:
            taxon = row if row.status in ("accepted", DOUBTFUL) else self._by_id(row.accepted_id)
            # A genus sunk into a subgenus, say, has no accepted name at its own rank.
            fits = taxon and (" " in taxon.name if rank == "species" else taxon.rank == rank)
            accepted = taxon.name if taxon and fits else name
            order, family = self._order_and_family(taxon or row)
            usages.add(NameUsage(accepted, order, family, misspelt=row.status == "misspelling"))
        return sorted(usages)

    def has_rank(self, rank: str) -> bool:
        """Whether the checklist has any name at this rank. A list of species has no families."""
        return bool(self._one("SELECT 1 FROM taxa WHERE rank = ? LIMIT 1", rank))

    def members(self, rank: str, name: str) -> list[str]:
        """List the accepted names one rank below a taxon. Above genus, this scans the table."""
        query = "SELECT DISTINCT name FROM taxa WHERE rank = ? AND status = 'accepted' AND "
        if rank == "species":
            return []
        if rank == "genus":
            query, values = query + "name > ? AND name < ?", (f"{name} ", f"{name}!")
        else:
            parents = "SELECT id FROM taxa WHERE name = ? AND id != ''"
            query, values = query + f'("{rank}" = ? OR parent IN ({parents}))', (name, name)
        below = RANKS[RANKS.index(rank) + 1]
        return sorted(found for (found,) in self._database.execute(query, (below, *values)))

    def near(self, rank: str, name: str) -> list[str]:
        """List the checklist's names at this rank that are one edit away from `name`."""
        listed = "SELECT value FROM json_each(?)"
        query = f"SELECT DISTINCT name FROM taxa WHERE name IN ({listed}) AND rank = ?"
        spellings = json.dumps(list(one_edit_away(name)))
        return sorted(found for (found,) in self._database.execute(query, (spellings, rank)))

    def _order_and_family(self, taxon: _Taxon | None) -> tuple[str, str]:
        """A taxon's order and family, from its own columns or else from its chain of parents."""
        found = {"order": "", "family": ""}
        for _ in range(_MAX_ANCESTORS):
            if taxon is None or found["order"]:
                break
            for rank, stated in (("order", taxon.order), ("family", taxon.family)):
                found[rank] = found[rank] or stated or (taxon.name if taxon.rank == rank else "")
            taxon = self._by_id(taxon.parent_id)
        return found["order"], found["family"]

    def _by_id(self, key: str) -> _Taxon | None:
        row = self._one("SELECT * FROM taxa WHERE id = ?", key) if key else None
        return _Taxon(*row) if row else None

    def _one(self, query: str, *values: str) -> tuple[str, ...]:
        row: tuple[str, ...] = self._database.execute(query, values).fetchone()
        return row


def content_digest(path: Path) -> str:
    """The SHA-256 of a checklist file, which a run records."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _skipped_warning(skipped: list[str]) -> str:
    if not skipped:
        return ""
    return (
        f"Left out {counted(len(skipped), 'row')} without two names at one of the ranks "
        f"{', '.join(RANKS)}: {some_of(skipped)}."
    )


def _build(path: Path, index: Path) -> None:
    skipped: list[str] = []
    rows, lists_valid_names = checklist_rows(path, skipped)
    log.warning(f"Indexing {path}. This is done once, and takes minutes for a large checklist.")
    content = content_digest(path)
    with atomic_path(index) as draft, closing(sqlite3.connect(draft)) as database, database:
        database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -200000;"
            "CREATE TABLE taxa (id, parent, accepted, name, rank, status, 'order', family);"
            "CREATE TABLE about (digest, lists_valid_names, skipped);"
        )
        if database.executemany("INSERT INTO taxa VALUES (?,?,?,?,?,?,?,?)", rows).rowcount < 1:
            problem = f"--taxonomy {path}: it holds no names. Check the file."
            raise InputError(f"{problem} {_skipped_warning(skipped)}".strip())
        about = content, lists_valid_names, _skipped_warning(skipped)
        database.execute("INSERT INTO about VALUES (?, ?, ?)", about)
        database.execute("CREATE INDEX by_name ON taxa (name)")
        database.execute("CREATE INDEX by_id ON taxa (id)")
