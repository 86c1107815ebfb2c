"""What a prompt search keeps in the results folder, under searches/."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from ...core import InputError, digest, log
from ...files.writing import cannot_write
from ...pipeline.job import Job
from ...runs.run import Run
from ...storage.folder import RunFolder

Ending = Literal["race", "cap", "no progress", "no errors"]
"""Why a search ended: its race was won, its money was spent, or rewriting could not help more."""
Rejection = Literal[
    "refused", "cut off", "no backticks", "too long", "names a label", "repeated", "no better"
]
"""Why a rewrite was never scored by the metric."""
_FILE = "search.json"


class Candidate(Struct, kw_only=True):
    """A prompt that was tried: a cell's `levels`, and perhaps a rewritten `instruction`.

    `score` is its last score in the search, on so many `samples`, and flatters the one that was
    chosen. A rewrite that was never scored by the metric has the reason in `rejected`.
    """

    name: str
    levels: dict[str, str]
    instruction: str | None = None
    score: float | None = None
    samples: int = 0
    rejected: Rejection | None = None


class Step(Struct, kw_only=True):
    """The `leader` and its `score`, once the search had used so many `replies` at `cost_usd`."""

    stage: Literal["race", "rewriting"]
    replies: int
    cost_usd: float | None
    leader: str
    score: float | None
    samples: int


class StoredSearch(Struct, kw_only=True):
    """search.json. It is written when the choice is made, before the held-out data is asked."""

    format: Literal[1] = 1
    created: str
    task: str
    backend: str
    rewriter: str | None
    period: str | None
    metric: str
    max_cost: float | None
    ended: Ending
    candidates: list[Candidate]
    """The first is the starting prompt."""
    chosen: int
    """The index of the choice among the candidates."""
    steps: list[Step]
    diff: str
    runs: list[str]
    """The folders, within the search's, of the held-out runs of the start and the choice."""
    data: str
    """A digest of where the data came from."""
    earlier_verdicts: int
    """How many earlier choices for this model were judged on this data."""

    @property
    def choice(self) -> Candidate:
        return self.candidates[self.chosen]


class SearchFolder(RunFolder):
    """A search's file, its runs, its candidates' prompts and the journal of its rewriter."""

    @classmethod
    def of(cls, cells: Sequence[Job], metric: str, rewriter: object) -> "SearchFolder":
        """Name the folder by all that decides the search, except its budget."""
        first = cells[0].experiment
        scoring = str(first.scoring.taxonomy), first.scoring.fix_spelling
        name = digest([[cell.spec.name for cell in cells], metric, rewriter, scoring])[:10]
        return cls(first.storage.results / "searches" / f"{cells[0].task.name}-{name}")

    def read_search(self) -> StoredSearch | None:
        return self.read_json_file(_FILE, StoredSearch)

    def write_search(self, search: StoredSearch) -> None:
        try:
            self.write_json_file(_FILE, search)
        except OSError as error:
            raise cannot_write(self.path, error) from None

    def held_out_runs(self, search: StoredSearch) -> list[Run]:
        """Open the held-out runs of the start and the choice, or none if either has not begun."""
        folders = [RunFolder(self.path / name) for name in search.runs]
        return [*map(Run, folders)] if all(folder.exists for folder in folders) else []


def stored_searches(results: Path) -> dict[SearchFolder, StoredSearch]:
    """Read the searches that have made their choice, oldest first."""
    found = []
    for path in sorted(results.glob(f"searches/*/{_FILE}")):
        try:
            if search := (folder := SearchFolder(path.parent)).read_search():
                found.append((folder, search))
        except InputError as error:
            log.warning(f"A prompt search is left out. {error}")
    return dict(sorted(found, key=lambda pair: pair[1].created))
