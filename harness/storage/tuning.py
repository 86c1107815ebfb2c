"""Remember which data a prompt was chosen on, and find that data among a run's samples.

A prompt that was chosen for scoring well on some photos scores too well on them.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..core import InputError, Sample, digest
from ..files.writing import cannot_write, write_json
from .folder import RunFolder, stored_infos
from .info import DataInfo, RunSpec

_DIGITS, _MOST_PHOTOS = 8, 256
_NO_DATA = DataInfo("", None, None, 0, "")


class TuningData(Struct, frozen=True, forbid_unknown_fields=True):
    """The data that a prompt was chosen on, as short hashes that are separated by spaces."""

    photos: str = ""
    """Enough of the photos to recognise the data set."""
    clusters: str = ""
    format: int = 1

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> Self:
        photos = sorted({_photo_hash(sample) for sample in samples})[:_MOST_PHOTOS]
        clusters = sorted({_cluster_hash(sample) for sample in samples})
        return cls(" ".join(photos), " ".join(clusters))

    def joined(self, other: "TuningData") -> "TuningData":
        def union(first: str, second: str) -> str:
            return " ".join(sorted({*first.split(), *second.split()}))

        return TuningData(union(self.photos, other.photos), union(self.clusters, other.clusters))

    def ids_among(self, samples: Sequence[Sample]) -> list[str]:
        """The ids of the samples whose clusters took part, if these are of the same data set."""
        photos, clusters = set(self.photos.split()), set(self.clusters.split())
        seen = {sample.cluster for sample in samples if _photo_hash(sample) in photos}
        if not seen:
            return []
        return [s.id for s in samples if s.cluster in seen or _cluster_hash(s) in clusters]


class TunedSamples(Struct, frozen=True):
    """tuned.json: those of a run's samples whose clusters its prompt was chosen on."""

    samples: list[str]
    format: int = 1


def remember_tuning(results: Path, spec: RunSpec, data: TuningData) -> None:
    """Store that this way of asking was chosen on some data, and mark the runs that ask so."""
    data, path = data.joined(stored_choice(results, spec)), _path_of(results, spec)
    try:
        write_json(path, data)
    except OSError as error:
        raise cannot_write(path, error) from None
    for folder, info in stored_infos(results).items():
        if info.spec.model == spec.model and _path_of(results, info.spec) == path:
            with suppress(InputError):
                mark_tuned(folder, info.spec, folder.read_samples(), [data])


def mark_tuned(
    folder: RunFolder, spec: RunSpec, samples: Sequence[Sample], known: Iterable[TuningData]
) -> None:
    """Note in a run's folder which samples tuned it, by the `known` data or a stored choice."""
    sources = [one for one in (*known, stored_choice(folder.path.parent, spec)) if one.photos]
    if ids := {id for data in sources for id in data.ids_among(samples)}:
        with suppress(OSError):  # Scoring warns if the folder cannot be written.
            folder.write_json_file("tuned.json", TunedSamples(sorted(ids | tuned_ids(folder))))


def tuned_ids(folder: RunFolder) -> set[str]:
    """The ids of the run's samples that tuned its prompt."""
    tuned = folder.read_json_file("tuned.json", TunedSamples)
    return set(tuned.samples) if tuned else set()


def stored_choice(results: Path, spec: RunSpec) -> TuningData:
    """The data that this model, prompt and settings were chosen on. It may be blank."""
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(_path_of(results, spec).read_bytes(), type=TuningData)
    return TuningData()


def _path_of(results: Path, spec: RunSpec) -> Path:
    """The file for a way of asking, which is the same for any data and any period."""
    without_data = replace(spec, data=_NO_DATA, period=None, perturbations=())
    return results / "choices" / f"{digest(without_data)[:12]}.json"


def _photo_hash(sample: Sample) -> str:
    images = sample.inputs.images
    return (images[0].sha256 if images else digest(sample.id))[:_DIGITS]


def _cluster_hash(sample: Sample) -> str:
    return digest(sample.cluster)[:_DIGITS]
