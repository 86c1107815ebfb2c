"""Runs as `harness eval` leaves them, written directly to save asking for every reply."""

import random

from harness.core import Reply, Usage, request_keys
from harness.dispatch.cache import CACHE_FORMAT, Cache, Entry
from harness.pipeline.experiment import experiment_for
from harness.pipeline.load import load
from harness.storage.info import new_run
from tests.support.specimens import Specimens, lines, made_up_lineages, photo_bytes

MODEL = "openai:gpt-5.6-sol"
STYLES = ["{}", "Here is my answer.\n\n{}", "{}\nCharacters: it has {n} spots."]


def lay_out(root, photos, each):
    """TerraIncognita's layout with so many photos of `each` species. Half the species are novel."""
    lineages = made_up_lineages(photos // each)
    Specimens(root, lineages[::2], [(*x[:3], "") for x in lineages[1::2]], 0)
    jpeg = photo_bytes(0, (64, 48))
    for specimen in range(len(lineages)):
        place = root / ("Known", "Novel")[specimen % 2] / str(specimen // 2 + 1)
        for view in range(each):
            (place / f"{view}.jpg").write_bytes(jpeg + b"%d %d" % (specimen, view))
    return lineages


def replies_to(job, lineages, seed):
    """Each request with its key and a reply. Three in five are right."""
    spec, rng = job.spec, random.Random(seed)
    key_of = request_keys(spec.backend, spec.period)
    [dialogue] = job.task.dialogues(spec.params)
    for sample in job.dataset.samples:
        names = sample.target.values() if rng.random() < 0.6 else rng.choice(lineages)
        if job.task.gives_confidence:
            names = [name and f"{name} ({100 * rng.random():.3f}%)" for name in names]
        text = rng.choice(STYLES).format(lines(names), n=rng.random())
        [request] = next(dialogue(sample.inputs))
        yield key_of(request), Reply(text, usage=Usage(800, 30), cost_usd=0.004), request


def prepare(data, results, **settings):
    settings = {"data": data, "results": results, **settings}
    return load([experiment_for(MODEL, "terraincognita", settings)])[0]


def store_run(job, lineages, seed=0):
    """Write a run that has its replies and is not scored yet. Returns its folder."""
    folder, journal = job.folder, job.folder.read_journal()
    folder.path.parent.mkdir(parents=True, exist_ok=True)
    folder.begin(new_run(job.spec, []), job.dataset.samples, {})
    with folder.writing(journal):
        for reply in replies_to(job, lineages, seed):
            journal.add_reply(*reply)
    return folder.path


def cache_replies(job, lineages, seed, folder):
    period = job.spec.period
    with Cache(folder) as cache:
        replies = replies_to(job, lineages, seed)
        cache.add((key, Entry(CACHE_FORMAT, MODEL, period, reply)) for key, reply, _ in replies)
