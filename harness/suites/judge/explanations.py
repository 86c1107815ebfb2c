"""The loader of a judge's run: its data is another run's folder."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ...core import InputError, PhotoSource, Sample, digest
from ...datasets.dataset import Item, LoadContext, Loader
from ...datasets.labels import names_of
from ...files.tables import read_table
from ...images.sources import MissingPhoto, PhotoError, read_photo
from ...parsing.unwrapping import without_thoughts
from ...plugins import declared_parts
from ...prompting.prompt import Prompt
from ...prompting.switches import switches_of
from ...storage.folder import RunFolder
from ...storage.info import RunSpec
from ...taxa.names import read_name
from ...taxa.ranks import RANKS, rank_suggested_by

_WELL_KNOWN_NAMES = (
    r"chat ?gpt|gpt-[\w.-]*\w|openai|claude|anthropic|gemini|grok|llava|qwen\w*|smolvlm"
)


def load_explanations(
    context: LoadContext, *, notes: str | None = None, photos: str | None = None
) -> list[Item]:
    """Load the explanations in another run's folder, for a judge to grade.

    Only answered, unperturbed samples are judged, and models' names are masked. Options:

    - `notes`: a table with the columns `taxon` and `notes`. The judge sees the notes on each taxon
      in a sample's true lineage.
    - `photos`: the folder that the judged run's data has moved to.
    """
    folder = RunFolder(context.path)
    spec, records = folder.read_info().spec, folder.read_records()
    check_judgeable(folder, spec)
    names = _model_names(spec, records)
    advice, paths = read_notes(notes), folder.read_photo_paths()
    items = []
    for sample, record in zip(folder.read_samples(), records, strict=True):
        if record["status"] == "answered" and sample.variant is None:
            text = names.sub("[model]", without_thoughts(record["reply"]).strip())
            truth = [name for name in names_of(sample.target).values() if name != "Unknown"]
            fields = {
                "truth": ", ".join(truth)
                + ("" if len(truth) == len(RANKS) else " (not named more finely)"),
                "notes": [
                    f"{name}: {note}" for name in truth for note in advice.get(name.casefold(), [])
                ],
                # One line of JSON cannot close a fence that is named by the text's own hash.
                "judged": json.dumps(text, ensure_ascii=False).replace("\u2028", " "),
                "fence": digest(text)[:12],
            }
            edits = sample.inputs.images[0].edits if sample.inputs.images else ()
            sources = _photos(sample, paths, photos)
            item = Item(sample.id, sources, {}, sample.split, sample.id, sample.cluster)
            items.append(replace(item, fields=fields, tags={"judged": spec.name}, edits=edits))
    if not items:
        raise InputError(f"{folder.path} has no readable answer to judge. Finish that run first.")
    if advice and not any(item.fields["notes"] for item in items):
        raise InputError(f"--notes {notes}: none of its taxa is in this run. Check their names.")
    return items


def check_judgeable(folder: RunFolder, spec: RunSpec) -> None:
    switches = switches_of(Prompt(spec.prompt.name, spec.prompt.text), spec.prompt.levels)
    if not (spec.is_imported or switches.explains):
        raise InputError(f"{folder.path} holds no explanations. Run it with --set explain=on.")
    formats = declared_parts("parsing")
    naming = [form.name for form in formats if form.has_one_label and "species" in form.fields]
    if spec.manifest["answer"] not in naming:
        raise InputError(f"{folder.path} is not a run that names one organism. Judge another.")
    choosing = [way.name for way in declared_parts("strategies") if way.offers_options]
    if spec.manifest.get("draws", 1) > 1 or spec.manifest.get("strategy") in choosing:
        raise InputError(
            f"{folder.path} has no one explanation per sample that stands by itself. Judge a run "
            "without --draws or multiple choice."
        )


def _model_names(spec: RunSpec, records: list[dict[str, Any]]) -> re.Pattern[str]:
    """A pattern of the names that would reveal the judged model.

    Imported replies have only a file name for a model, so only the well-known names are masked.
    """
    served = {record["model"] for record in records if record["model"]}
    own = set() if spec.is_imported else served | {spec.backend["model"].rpartition("/")[2]}
    return re.compile(
        rf"\b(?:{'|'.join([*map(re.escape, sorted(own, reverse=True)), _WELL_KNOWN_NAMES])})\b",
        re.I,
    )


def read_notes(path: str | None) -> dict[str, list[str]]:
    notes: dict[str, list[str]] = {}
    if not path:
        return notes
    for _, cells, _ in read_table(Path(path), ["taxon", "notes"], aliases={"note": "notes"}):
        if cells["notes"]:
            rank = "species" if rank_suggested_by(cells["taxon"]) == "species" else "genus"
            taxon = read_name(cells["taxon"], rank).field.value or cells["taxon"]
            notes.setdefault(taxon.casefold(), []).append(cells["notes"])
    return notes


def _photos(
    sample: Sample, paths: dict[str, Path], moved_to: str | None
) -> tuple[PhotoSource, ...]:
    """Find the sample's photos, and check by hash that they are the ones that were explained."""
    found: list[PhotoSource] = []
    for image in sample.inputs.images:
        places = [paths[image.sha256]] if image.sha256 in paths else []
        if moved_to:
            home = Path(moved_to, sample.id)
            places += [home.with_name(place.name) for place in places] or [home]
        gone = MissingPhoto(
            "the photo has moved or changed since the run; pass --data with its folder"
        )
        found.append(next((place for place in places if _has_hash(place, image.sha256)), gone))
    return tuple(found)


def _has_hash(path: Path, sha256: str) -> bool:
    try:
        return hashlib.sha256(read_photo(path)).hexdigest() == sha256
    except PhotoError:
        return False


PARTS = [Loader("explanations", load_explanations)]
