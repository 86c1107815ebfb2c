"""Rescore stored runs of growing size, intervals included. Usage: python -m perf.rescoring"""

import json
import random
import tempfile
from pathlib import Path

from harness.core import Reply, request_keys
from harness.engine.given import read_settings
from harness.engine.preparing import PreparedRun, new_run
from tests.support.specimens import Specimens, lines, made_up_lineages

from .measure import HARNESS, measure, median

PHOTOS_PER_SPECIES = 20
STYLES = ["{}", "Here is my answer.\n\n{}", "{}\nCharacters: it has {n} spots."]


def stored_run(folder, replies):
    """A run as `harness eval` leaves it, written directly to save asking for every reply."""
    lineages, rng = made_up_lineages(replies // PHOTOS_PER_SPECIES), random.Random(0)
    data = Specimens(folder / "data", lineages[::2], [(*x[:3], "") for x in lineages[1::2]], 0)
    for specimen in range(len(lineages)):
        place = data.root / ("Known", "Novel")[specimen % 2] / str(specimen // 2 + 1)
        for view in range(PHOTOS_PER_SPECIES):
            (place / f"{view}.jpg").write_text(f"{specimen} {view}")
    settings = read_settings({"data": data.root, "results": folder})
    setup = PreparedRun("openai:gpt-5.6-sol", "terraincognita", settings)
    spec, journal = setup.spec, setup.folder.read_journal()
    key_of = request_keys(spec.backend, spec.period)
    [strategy] = setup.task.dialogues(spec.params)
    setup.folder.begin(new_run(spec, []), setup.dataset.samples, {})
    with setup.folder.writing(journal):
        for sample in setup.dataset.samples:
            names = sample.target.values() if rng.random() < 0.6 else rng.choice(lineages)
            text = rng.choice(STYLES).format(lines(names), n=rng.random())
            [request] = next(strategy(sample.inputs))
            journal.add_reply(key_of(request), Reply(text), request)
    return setup.folder.path


def main():
    for replies in (10_000, 25_000, 50_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            command = [HARNESS, "score", stored_run(Path(folder), replies), "--json"]
            run = median([measure(command, folder) for _ in range(3)])
        assert json.loads(run.output)["counts"]["answered"] == replies
        print(
            f"{replies:7,} replies, {replies // PHOTOS_PER_SPECIES:5,} species: "
            f"{run.seconds:5.2f} s, {run.megabytes:.0f} MB, "
            f"{1e6 * run.seconds / replies:.0f} µs a reply"
        )


if __name__ == "__main__":
    main()
