"""The types that loaders take and return, and the step from their items to samples."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypedDict

from msgspec import Struct
from msgspec.structs import replace

from ..core import (
    TRAIN,
    Categories,
    Edit,
    Inputs,
    PhotoRef,
    PhotoSource,
    Sample,
    Warn,
    digest,
    digest_of_list,
)
from ..images.library import PhotoLibrary
from ..images.sources import DeferredPhoto, PhotoError
from ..prompting.switches import Switches
from ..taxa.ranks import RANKS, Ranks
from .hashes import HashedPhotos, PhotoHashes

Purpose = Literal["ask", "embed", "compare", "score"]
"""Why data is loaded, which decides how much of it is needed.

- ask: to prompt a model with the test split.
- embed: to fit a probe, which needs the training split too.
- compare: to compare embeddings of photos with those of texts, which needs no training split.
- score: to score a submission file, which needs no photos.
"""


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
    """The other cells of the item's row in the user's table. They do not affect a run's name."""
    event: str = ""
    """The camera burst or visit that the photo belongs to, if that is known."""

    @classmethod
    def alone(cls, id: str, photo: PhotoSource, target: dict[str, Any], split: str) -> Self:
        """Make an item of one photo that is its own specimen and its own cluster."""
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
    """The submission that is being scored, which must not be mistaken for the true labels."""
    left_out: dict[str, list[str]] = {}
    """Filled in by the loader with what it left out, under "rows", "photos" and "people"."""
    hashes: PhotoHashes | None = None
    """Shared by runs that one command loads together, so that each photo is hashed once."""
    candidates: Sequence[tuple[str, ...]] = ()
    """The lineages of --candidates, with "" at unnamed ranks. If empty, the labels are used."""
    has_pool: bool = False
    """True if the examples come from a separate data set, so none is taken from this one."""
    has_max_cost: bool = False
    """True if the run has a budget, which should then be spent on whole specimens."""
    ranks: Ranks = RANKS
    columns: Mapping[str, str] = {}
    """The heading that the user has chosen for each role, with --column."""
    download: bool = False
    include_people: bool = False
    exact_places: bool = False
    sheet: Path | None = None
    """The identification sheet that will be added to. Its rows may mark photos of people."""
    kept: tuple[str, ...] = ()
    """The ids and clusters of an earlier run's samples. --limit takes their specimens first."""

    def keeping(self, earlier: Iterable[Sample]) -> Self:
        """Give a context whose --limit keeps the specimens of these samples as the data grows."""
        names = {name for sample in earlier for name in (sample.id, sample.cluster)}
        return replace(self, kept=tuple(sorted(names)))

    def choose(
        self, specimens: Iterable[tuple[str, str]], ids: Iterable[tuple[str, str]] = ()
    ) -> set[tuple[str, str]]:
        """Choose the (split, specimen) pairs within --limit, from each split in proportion.

        A larger limit includes every pair that a smaller one does. A loader that has to download or
        unpack photos calls this first, and fetches only those that are chosen.

        `ids` has (item's id, specimen) pairs, by which a `kept` specimen is recognised if it is not
        named like its cluster.
        """
        if self.limit is None:
            return set(specimens)
        kept = set(self.kept)
        if kept:
            kept |= {specimen for id, specimen in ids if id in kept}
        by_split: defaultdict[str, set[str]] = defaultdict(set)
        for split, specimen in specimens:
            by_split[split].add(specimen)
        queue = (
            (name not in kept, place / len(names), split, name)
            for split, names in by_split.items()
            for place, name in enumerate(self.shuffled(names))
            if place < self.limit or name in kept
        )
        return {(split, name) for *_, split, name in sorted(queue)[: self.limit]}

    def within_limit(self, items: Sequence[Item]) -> Sequence[Item]:
        """Keep the items of the specimens that `choose` picks, in their original order."""
        if not self.limit:
            return items
        ids = ((item.id, item.specimen) for item in items)
        chosen = self.choose(((item.split, item.specimen) for item in items), ids)
        return [item for item in items if (item.split, item.specimen) in chosen]

    def shuffled(self, names: Iterable[str]) -> list[str]:
        """Sort names into a random order that depends only on the seed and the names."""
        return sorted(names, key=lambda name: digest([self.seed, name]))


class LabelReading(TypedDict):
    """A label as it was `typed`, what was `read` from it at which `rank`, and its `photos`."""

    typed: str
    read: str
    rank: str | None
    status: Literal["read", "doubtful", "unread", "blank", "empty", "people"]
    photos: int


class SheetFile(NamedTuple):
    """A file that gets a row in an identification sheet, whether or not it is sent."""

    name: str
    path: Path | None
    """The file on disk, or None for a photo that is known only by its link."""
    time: str
    event: str
    columns: Mapping[str, str]
    """The other cells of the file's row in the user's table."""
    withheld: frozenset[str]
    """The headings that must stay blank, because the photo's place is withheld."""
    is_held_back: bool
    """True if the file is marked as showing people or as private, and so is not sent."""


class LoadReport(NamedTuple):
    """A loader's report of how it read a user's own data."""

    format: str = ""
    columns: Mapping[str, str] = {}
    """The heading in use for each role."""
    labels: Sequence[LabelReading] = ()
    source: Path | None = None
    """The table that was read."""
    root: Path | None = None
    """The folder that holds the photos, at any depth."""
    has_labels: bool = True
    """False where only a machine has labelled the photos."""
    may_be_animals: bool = False
    """True if no label names a plant or a fungus."""
    files: Sequence[SheetFile] = ()
    """For `identify`: the files that get a row in the identification sheet."""


class Listing(NamedTuple):
    """What a loader returns if it has more to give than its items."""

    items: Sequence[Item]
    classes: Categories = ()
    levels: Mapping[str, str] = {}
    """The levels of the prompt's factors that this data needs, such as empty=allowed."""
    report: LoadReport = LoadReport()


class Loader(NamedTuple):
    """A reader of one layout of data, which a manifest's `data.loader` may name."""

    name: str
    load: Callable[..., Sequence[Item] | Listing]
    """Called with a LoadContext. Its keyword-only parameters are the loader's options."""
    is_for_own_data: bool = False
    """True if the loader reads a user's own table, and so honours --column."""
    gives_labels: bool = True
    """False if the data has no labels, so that answers go into an identification sheet unscored."""
    factors: tuple[str, ...] = ()
    """The prompt's factors that the loader reads. Runs with the same levels share their data."""


class Dataset(Struct, frozen=True):
    """The samples of a run, their photographs, and the classes if there is a closed list."""

    samples: list[Sample]
    photos: PhotoLibrary
    classes: Categories = ()
    specimens: Mapping[str, str] = {}
    """Each sample's specimen. To save memory, it is kept only with an example pool or a budget."""
    columns: Mapping[str, Mapping[str, str]] = {}
    """The other cells of each sample's row in the user's table."""
    sampling_units: Mapping[str, str] = {}
    """The event or specimen of each sample whose cluster is a whole species."""
    specimen_count: int = 0


def build_dataset(items: Sequence[Item], context: LoadContext) -> Dataset:
    """Turn the items within --limit into samples, by reading and hashing their photos."""
    items = context.within_limit(items)
    sources = list(dict.fromkeys(source for item in items for source in item.photos))
    if fetched := _fetch_deferred(sources):
        items = [replace(i, photos=tuple(fetched.get(s, s) for s in i.photos)) for i in items]
        sources = [fetched.get(source, source) for source in sources]
    found = (context.hashes or PhotoHashes()).of(sources, context.path, context.photo_cache)
    readable = {
        image.sha256: source for source in sources if isinstance(image := found[source], PhotoRef)
    }
    columns = {item.id: item.columns for item in items if item.columns}
    keeps_specimens = context.has_pool or context.has_max_cost
    specimens = {item.id: item.specimen for item in items} if keeps_specimens else {}
    samples = list(_samples(items, found))
    return Dataset(
        samples,
        PhotoLibrary(readable),
        specimens=specimens,
        columns=columns,
        specimen_count=len({(item.split, item.specimen) for item in items}),
    )


def _fetch_deferred(sources: Iterable[PhotoSource]) -> dict[PhotoSource, PhotoSource]:
    """Download or unpack the deferred photos, and map each one to its file."""
    wanted = defaultdict(list)
    for source in sources:
        if isinstance(source, DeferredPhoto):
            wanted[source.fetch].append(source.key)
    return {
        DeferredPhoto(key, fetch): photo
        for fetch, keys in wanted.items()
        for key, photo in fetch(keys).items()
    }


def _samples(items: Iterable[Item], found: HashedPhotos) -> Iterator[Sample]:
    """Make a sample of each item.

    Consecutive items with the same photos share one tuple of images, which saves memory in a run of
    millions of samples.
    """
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


def samples_within(samples: list[Sample], ids: Set[str] | None) -> list[Sample]:
    """The samples with these ids, and those that a probe trains on. None keeps them all."""
    if ids is None:
        return samples
    return [sample for sample in samples if sample.id in ids or sample.split == TRAIN]


def digest_of_samples(samples: Iterable[Sample]) -> str:
    """A hash of every sample's id, labels and photo, which goes into a run's name."""
    # The wording of an unreadable photo's error may differ from one attempt to the next.
    return digest_of_list(digest(replace(s, fault="") if s.fault else s) for s in samples)
