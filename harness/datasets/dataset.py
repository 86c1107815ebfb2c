"""From what a loader lists to the Samples that are asked."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypedDict

from msgspec import Struct
from msgspec.structs import replace

from ..core import Categories, Edit, Inputs, PhotoRef, PhotoSource, Sample, Warn, digest
from ..images.library import PhotoLibrary
from ..images.sources import Deferred, PhotoError
from ..prompting.switches import Switches
from ..taxa.ranks import RANKS, Ranks
from .hashes import Identified, PhotoHashes

Purpose = Literal["ask", "embed", "compare", "score"]
"""Why data is loaded. To embed takes the training split too, which to compare with texts does not.
To score a file takes no photo."""


class Item(Struct, frozen=True, gc=False):
    """A sample as its loader lists it, before any photo has been read."""

    id: str
    photos: tuple[PhotoSource, ...]
    target: dict[str, Any]
    split: str
    specimen: str
    """`--limit` keeps or drops the items of one specimen together."""
    cluster: str
    fields: dict[str, Any] = {}
    tags: dict[str, Any] = {}
    edits: tuple[Edit, ...] = ()
    columns: Mapping[str, str] = {}
    """The rest of its row in the user's table. That is no part of a run's name."""
    event: str = ""
    """The burst or visit that it is a frame of, if that is known."""

    @classmethod
    def alone(cls, id: str, photo: PhotoSource, target: dict[str, Any], split: str) -> Self:
        """One photo that is a specimen and a cluster by itself."""
        return cls(id, (photo,), target, split, specimen=id, cluster=id)


class LoadContext(Struct, frozen=True):
    """What a loader is given."""

    path: Path
    warn: Warn
    photo_cache: Path
    levels: dict[str, str]
    switches: Switches
    limit: int | None = None
    seed: int = 0
    purpose: Purpose = "ask"
    submitted: Path | None = None
    """The file that is being scored, which must not be taken for the truth."""
    left_out: dict[str, list[str]] = {}
    """Filled in with the rows without photos, and the photos without rows."""
    hashes: PhotoHashes | None = None
    """Shared by runs that one command loads together, so that each photo is hashed once."""
    candidates: Sequence[tuple[str, ...]] = ()
    """The lineages of --candidates, with blanks. Without any, the labels' own stand in."""
    has_pool: bool = False
    """Examples come from other data, so none is taken from this."""
    has_cap: bool = False
    """The money may run out, and should then have bought whole specimens."""
    ranks: Ranks = RANKS
    columns: Mapping[str, str] = {}
    """The headings that the user has given roles to, by role."""
    download: bool = False
    include_people: bool = False
    exact_places: bool = False
    sheet: Path | None = None
    """The sheet of identifications that is to be added to. Its rows may mark people too."""

    def choose(self, specimens: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
        """The (split, specimen) pairs within the limit, from each split in proportion.

        A larger limit includes a smaller one's. A loader with much to fetch asks this first.
        """
        if self.limit is None:
            return set(specimens)
        by_split: defaultdict[str, set[str]] = defaultdict(set)
        for split, specimen in specimens:
            by_split[split].add(specimen)
        queue = (
            (place / len(names), split, name)
            for split, names in by_split.items()
            for place, name in enumerate(self.shuffled(names)[: self.limit])
        )
        return {(split, name) for _, split, name in sorted(queue)[: self.limit]}

    def within_limit(self, items: Sequence[Item]) -> Sequence[Item]:
        """The items of the specimens that `choose` picks, in their order."""
        if not self.limit:
            return items
        chosen = self.choose((item.split, item.specimen) for item in items)
        return [item for item in items if (item.split, item.specimen) in chosen]

    def shuffled(self, names: Iterable[str]) -> list[str]:
        return sorted(names, key=lambda name: digest([self.seed, name]))


class LabelReading(TypedDict):
    """A label as it was `typed`, what was `read` from it at which `rank`, and its `photos`."""

    typed: str
    read: str
    rank: str | None
    status: Literal["read", "doubtful", "unread", "blank", "empty", "people"]
    photos: int


class CardFile(NamedTuple):
    """A file that gets a row in a sheet of identifications, whether or not it is sent."""

    name: str
    path: Path | None
    """None for a photo that is known by its link."""
    time: str
    event: str
    columns: Mapping[str, str]
    """The rest of its row in the user's table."""
    withheld: frozenset[str]
    """The headings that must stay blank, since its place is withheld."""
    is_held_back: bool
    """It is marked as people or as private, and so is not sent."""


class Account(NamedTuple):
    """How a user's own data was read."""

    format: str = ""
    columns: Mapping[str, str] = {}
    """The heading in use for each role."""
    labels: Sequence[LabelReading] = ()
    source: Path | None = None
    root: Path | None = None
    """The table, and the folder that its photos lie below."""
    has_labels: bool = True
    """False where only a machine has labelled the photos."""
    may_be_animals: bool = False
    """No label shows a plant or a fungus."""
    files: Sequence[CardFile] = ()
    """For `identify`, these are the files that get a row in the sheet."""


class Listing(NamedTuple):
    """What a loader returns if it has more to give than its items."""

    items: Sequence[Item]
    classes: Categories = ()
    levels: Mapping[str, str] = {}
    """Of the prompt's factors: those that this data calls for, such as empty=allowed."""
    account: Account = Account()


class Loader(NamedTuple):
    """A reader of one layout of data, which a manifest's `data.loader` may name."""

    name: str
    load: Callable[..., Sequence[Item] | Listing]
    """Called with a LoadContext. Its keyword-only parameters are the loader's options."""
    is_for_own_data: bool = False
    """It reads a user's table, by --column where that is given, and not a benchmark's files."""
    gives_labels: bool = True
    """Without labels, a run's answers are for a sheet and not for scores."""


class Dataset(Struct, frozen=True):
    """The samples of a run, their photographs, and the classes if there is a closed list."""

    samples: list[Sample]
    photos: PhotoLibrary
    classes: Categories = ()
    specimens: Mapping[str, str] = {}
    """By sample, if there is a pool of examples or a cap. Otherwise it is not worth its memory."""
    columns: Mapping[str, Mapping[str, str]] = {}
    """By sample: the rest of its row in the user's table."""
    occasions: Mapping[str, str] = {}
    """By sample: its event or specimen, where its cluster is a whole species."""


def build_dataset(items: Sequence[Item], context: LoadContext) -> Dataset:
    """Turn the items within --limit into samples, by reading and hashing their photos."""
    items = context.within_limit(items)
    sources = list(dict.fromkeys(source for item in items for source in item.photos))
    if fetched := _fetched(sources):
        items = [replace(i, photos=tuple(fetched.get(s, s) for s in i.photos)) for i in items]
        sources = [fetched.get(source, source) for source in sources]
    found = (context.hashes or PhotoHashes()).of(sources, context.path, context.photo_cache)
    readable = {
        image.sha256: source for source in sources if isinstance(image := found[source], PhotoRef)
    }
    columns = {item.id: item.columns for item in items if item.columns}
    keeps_specimens = context.has_pool or context.has_cap
    specimens = {item.id: item.specimen for item in items} if keeps_specimens else {}
    samples = list(_samples(items, found))
    return Dataset(samples, PhotoLibrary(readable), specimens=specimens, columns=columns)


def _fetched(sources: Iterable[PhotoSource]) -> dict[PhotoSource, PhotoSource]:
    """Where each deferred photo lies, now that it is wanted."""
    wanted = defaultdict(list)
    for source in sources:
        if isinstance(source, Deferred):
            wanted[source.fetch].append(source.key)
    return {
        Deferred(key, fetch): photo
        for fetch, keys in wanted.items()
        for key, photo in fetch(keys).items()
    }


def _samples(items: Iterable[Item], found: Identified) -> Iterator[Sample]:
    """Neighbours that show the same photos share them, which counts in a run of millions."""
    for (sources, edits), group in groupby(items, lambda item: (item.photos, item.edits)):
        photos = [found[source] for source in sources]
        images = tuple(
            replace(photo, edits=edits) for photo in photos if isinstance(photo, PhotoRef)
        )
        fault = next((str(error) for error in photos if isinstance(error, PhotoError)), None)
        for item in group:
            inputs = Inputs(images, item.fields)
            yield Sample(
                item.id, inputs, item.target, item.split, item.cluster, tags=item.tags, fault=fault
            )
