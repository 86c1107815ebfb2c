"""Score without asking: a stored run, or replies that were gathered elsewhere."""

from pathlib import Path

from msgspec.structs import replace

from ..catalog import load_task
from ..core import Failure, InputError, Params, Reply, clean_text, counted, digest, some_of
from ..data import read_replies
from ..runs import RunFolder, find_run
from .notes import Notes, log
from .result import Result
from .scoring import IMPORTED, finish_run, score_run, stored_task
from .settings import read_settings
from .setup import describe_data, load_data, make_spec, new_run
from .taxonomy import opened_resolver, stored_resolver

_NO_REPLY = Failure("rejected", "the file of replies has none for it")


def score(
    run: str | Path,
    *,
    taxonomy: str | Path | None = None,
    fix_spelling: bool = False,
    results: str | Path = "results",
    cache: str | Path = "cache",
) -> Result:
    """Score a run again from its folder alone. `run` is its path, or its name under `results`.

    `taxonomy` is a checklist of synonyms. Without one, the run keeps whichever it last used.
    """
    folder = find_run(run, Path(results).expanduser())
    info = folder.read_info()
    for warning in info.warnings:
        log.warning(warning)
    with opened_resolver(stored_task(folder, info.spec), taxonomy, fix_spelling, cache) as given:
        resolver = given or stored_resolver(folder)
        return score_run(folder, info, folder.read_samples(), folder.read_journal(), 0.0, resolver)


def score_replies(
    task: str | Path,
    replies: str | Path,
    *,
    data: str | Path | None = None,
    taxonomy: str | Path | None = None,
    fix_spelling: bool = False,
    results: str | Path = "results",
    cache: str | Path = "cache",
) -> Result:
    """Score a JSON Lines file of {"image": path within `data`, "reply": text or null}.

    The replies become a run folder like any other. A null or absent reply counts as failed.
    """
    notes, file = Notes(), Path(replies).expanduser()
    settings = read_settings({"data": data, "results": results, "cache": cache})
    loaded = load_task(str(task), None, {}, notes.warn)
    texts = read_replies(file, Path(settings.data or loaded.local_data or "."))
    dataset, source, revision = load_data(loaded, settings, notes.warn)
    samples = [replace(sample, fault=None) for sample in dataset.samples]
    data_info = describe_data(samples, source, revision, settings)
    ids = {sample.id for sample in samples}
    if not ids & texts.keys():
        raise InputError(
            f"{file}: none of its images is in the data. Paths are relative to --data, "
            f"like {samples[0].id}."
        )
    if strays := [image for image in texts if image not in ids]:
        notes.warn(
            f"{file}: ignored {counted(len(strays), 'image')} not in the data: {some_of(strays)}."
        )
    identity = {"route": IMPORTED, "model": clean_text(file.stem), "digest": digest(texts)}
    spec = make_spec(loaded, identity, Params(max_tokens=0), data_info, period=None)
    folder = RunFolder(Path(settings.results).expanduser() / spec.name)
    with opened_resolver(loaded, taxonomy, fix_spelling, cache) as resolver, folder.claimed():
        journal = folder.read_journal()
        info = folder.begin(new_run(spec, notes), samples, dataset.photos.paths())
        for sample in samples:
            if (text := texts.get(sample.id)) is None:
                journal.add_failure(sample.id, _NO_REPLY)
            elif not journal.reply(sample.id):
                journal.add_reply(sample.id, Reply(text), request=None)
        with folder.writing(journal):
            return finish_run(folder, info, samples, journal, 0.0, resolver)
