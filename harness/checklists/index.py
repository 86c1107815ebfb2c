"""A checklist indexed once into SQLite, so that opening it later costs nothing."""

import hashlib
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

from ..core import InputError, counted, digest, log, some_of
from ..files.writing import draft_of
from ..taxa.ranks import RANKS
from ..taxa.spelling import one_edit_away
from .reading import DOUBTFUL, checklist_rows
from .synonyms import NameUsage

_INDEX_VERSION = 3
_MOST_ANCESTORS = 40


class Checklist:
    """A checklist file, opened through its index, in which names can be looked up."""

    def __init__(self, path: Path, folder: Path) -> None:
        """`folder` holds the indexes, which are only a cache: any can be deleted."""
        self.path = path
        try:
            stat = path.stat()
            # Hashing gigabytes takes seconds, so here the file's times stand in for its content.
            stamp = [
                _INDEX_VERSION,
                os.fsencode(path.resolve()),
                stat.st_size,
                stat.st_mtime_ns,
                stat.st_ctime_ns,
            ]
            index = folder / f"{digest(stamp)[:24]}.sqlite"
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
        """What a name has been used for. A doubtful use counts only where there is no other."""
        query = "SELECT * FROM taxa WHERE name = ? AND rank = ?"
        rows, usages = self._database.execute(query, (name, rank)).fetchall(), []
        for row in [row for row in rows if row[5] != DOUBTFUL] or rows:
            taxon = row if row[5] in ("accepted", DOUBTFUL) else self._by_id(row[2])
            # A genus sunk into a subgenus, say, has no accepted name at its own rank.
            fits = taxon and (" " in taxon[3] if rank == "species" else taxon[4] == rank)
            accepted = taxon[3] if taxon and fits else name
            usages.append(NameUsage(accepted, *self._above(taxon or row), row[5] == "misspelling"))
        return sorted(set(usages))

    def has_rank(self, rank: str) -> bool:
        """Whether it names anything at this rank. A list of species has no families."""
        return bool(self._one("SELECT 1 FROM taxa WHERE rank = ? LIMIT 1", rank))

    def members(self, rank: str, name: str) -> list[str]:
        """The accepted names one rank below. Only a genus's are indexed; the others take a scan."""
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
        listed = "SELECT value FROM json_each(?)"
        query = f"SELECT DISTINCT name FROM taxa WHERE name IN ({listed}) AND rank = ?"
        spellings = json.dumps(list(one_edit_away(name)))
        return sorted(found for (found,) in self._database.execute(query, (spellings, rank)))

    def _above(self, row: tuple[str, ...] | None) -> tuple[str, str]:
        """Order and family, from their columns or else from the chain of parents."""
        found = {"order": "", "family": ""}
        for _ in range(_MOST_ANCESTORS):
            if row is None or found["order"]:
                break
            for rank, stated in (("order", row[6]), ("family", row[7])):
                found[rank] = found[rank] or stated or (row[3] if row[4] == rank else "")
            row = self._by_id(row[1])
        return found["order"], found["family"]

    def _by_id(self, key: str) -> tuple[str, ...] | None:
        return self._one("SELECT * FROM taxa WHERE id = ?", key) if key else None

    def _one(self, query: str, *values: str) -> tuple[str, ...]:
        row: tuple[str, ...] = self._database.execute(query, values).fetchone()
        return row


def content_digest(path: Path) -> str:
    """The SHA-256 by which a run knows its checklist file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _told(skipped: list[str]) -> str:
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
    with draft_of(index) as draft, closing(sqlite3.connect(draft)) as database, database:
        database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -200000;"
            "CREATE TABLE taxa (id, parent, accepted, name, rank, status, 'order', family);"
            "CREATE TABLE about (digest, lists_valid_names, skipped);"
        )
        if database.executemany("INSERT INTO taxa VALUES (?,?,?,?,?,?,?,?)", rows).rowcount < 1:
            raise InputError(
                f"--taxonomy {path}: it holds no names. Check the file. {_told(skipped)}".strip()
            )
        about = content, lists_valid_names, _told(skipped)
        database.execute("INSERT INTO about VALUES (?, ?, ?)", about)
        database.execute("CREATE INDEX by_name ON taxa (name)")
        database.execute("CREATE INDEX by_id ON taxa (id)")
