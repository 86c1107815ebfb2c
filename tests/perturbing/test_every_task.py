"""--perturb on each built-in task, with a model that needs the photo."""

import csv
import io
import re
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import harness
from tests.support import layouts
from tests.support.command import evaluate
from tests.support.layouts import BIRDS, FUNGI, REAL, SNAKES, Layout, write_table
from tests.support.provider_replies import Says
from tests.support.published import TRIPLETS, BioInteract, Inquire, MultiSpecies
from tests.support.scenes import BEE, DAISY, SCENES
from tests.support.specimens import KNOWN, ROOT, Specimens, lines, photo_number

DARK = "low-light:3"
"""A tenth of the brightness. Most other changes leave a photo of one colour as it was."""

NO_FAULTS = "invented: no\nspeculation: no\noverreach: no"

ENCODER = """
import numpy as np

def colour(photo):
    with open("brightness.txt", "a") as seen:
        print(np.mean(photo.convert("RGB")), file=seen)
    return [*photo.convert("RGB").getpixel((0, 0)), 100, 200]
"""


def thumbnail(image):
    return np.asarray(image.convert("RGB").resize((4, 4)), float)


@cache
def real_thumbnails():
    return np.array([thumbnail(Image.open(path)) for path in REAL])


def real_number(asked):
    return np.abs(real_thumbnails() - thumbnail(asked.image)).sum(axis=(1, 2, 3)).argmin()


def rating(is_relevant):
    yes = 0.9 if is_relevant else 0.1
    return Says("Yes" if is_relevant else "No", alternatives={"Yes": yes, "No": 1 - yes})


# Each of these lays out a task's data, and returns it with the right answer to any question.


def biointeract(root):
    data = BioInteract(root, TRIPLETS[:3], photos_each=1)
    return data, lambda asked: "Yes" if data.is_true(asked) else "No"


def biointeract_retrieval(root):
    data = BioInteract(root, TRIPLETS[:3], photos_each=1)
    return data, lambda asked: rating(data.is_true(asked))


def birdclef(root):
    def hear(asked):
        rows = np.asarray(asked.image.convert("L"))[:384, 50:].mean(axis=1)
        is_low = rows.argmin() > 288
        return f"{list(BIRDS)[int(is_low)]}: 90"

    return layouts.birdclef(root), hear


def fungiclef(root):
    def name(asked):
        number = photo_number(asked)
        return f"Species: {'Unknown' if number == 7000 else FUNGI[number % 20 // 6]}"

    return layouts.fungiclef(root), name


def geolifeclef(root):
    data = layouts.geolifeclef(root)
    names = [(30, "Quercus ilex"), (2, "Pinus halepensis")]
    write_table(root / "classes.csv", ["speciesId", "species"], names)
    return data, lambda asked: f"Species: {names[photo_number(asked)][1]}"


def inquire(root):
    data = Inquire(root, {"A bee": [0, 1, 0], "A moth": [0, 0, 1]})
    return data, lambda asked: rating(data.relevant[photo_number(asked)])


def judge(root, provider):
    data = Specimens(root, photos_each=1)
    provider.script = lambda asked: f"{data.perfect(asked)}\nCharacters: spots."
    explained = evaluate(data, "--set", "explain=on").json["run"]
    provider.asked.clear()
    return (
        Layout("judge", explained),
        lambda asked: f"diagnostic: {'yes' if photo_number(asked) else 'no'}\n{NO_FAULTS}",
    )


def multispecies(root):
    def listing(asked):
        _, organisms = SCENES[photo_number(asked)]
        return "\n".join(lines(organism[:4]).replace("\n", "; ") for organism in organisms)

    return MultiSpecies(root, SCENES), listing


def steering(root):
    def boxed(asked):
        is_red_at_left = np.asarray(asked.image)[24, 8, 0] > 150
        return lines(BEE if is_red_at_left else DAISY)

    return MultiSpecies(root, SCENES), boxed


def own_classes(root):
    layouts.class_folders(root, "plankton", "val")
    return (
        Layout("own-classes", root / "train"),
        lambda asked: "red beetle" if photo_number(asked) > 9 else "dark moth",
    )


def own_taxa(root):
    for number in range(len(KNOWN)):
        layouts.write_photo(root / f"{number}.jpg", number)
    rows = [(f"{number}.jpg", *lineage) for number, lineage in enumerate(KNOWN)]
    write_table(root / "labels.csv", ["file", "order", "family", "genus", "species"], rows)
    return Layout("own-taxa", root), lambda asked: lines(KNOWN[photo_number(asked)])


def plantclef(root):
    plots = ["Species: Festuca ovina\nSpecies: Nardus stricta", "Species: Poa alpina"]
    return layouts.plantclef(root), lambda asked: plots[real_number(asked)]


def sample(root):
    with (ROOT / "tasks/sample/labels.csv").open(encoding="utf-8") as table:
        lineages = [row[1:5] for row in csv.reader(table)][1:]
    return Layout("sample", ROOT / "tasks/sample"), lambda a: lines(lineages[real_number(a)])


def snakeclef(root):
    return layouts.snakeclef(root), lambda asked: f"Species: {SNAKES[real_number(asked) // 2]}"


def terraincognita(root):
    data = Specimens(root)
    return data, data.perfect


ASKED = {
    "biointeract": biointeract,
    "biointeract-retrieval": biointeract_retrieval,
    "birdclef": birdclef,
    "fungiclef": fungiclef,
    "geolifeclef": geolifeclef,
    "inquire-rerank": inquire,
    "judge": judge,
    "multispecies": multispecies,
    "multispecies-steering": steering,
    "own-classes": own_classes,
    "own-taxa": own_taxa,
    "plantclef": plantclef,
    "sample": sample,
    "snakeclef": snakeclef,
    "terraincognita": terraincognita,
}
PROBED = {
    "wildvision-beluga": layouts.beluga,
    "wildvision-fishnet": layouts.fishnet,
    "wildvision-fungiclef": partial(layouts.fungiclef, train_each=12),
    "wildvision-herbarium19": partial(layouts.class_folders, task="", test="validation"),
    "wildvision-iwildcam": layouts.iwildcam,
    "wildvision-kabr": layouts.kabr,
    "wildvision-mammalnet": layouts.mammalnet,
    "wildvision-plankton": partial(layouts.class_folders, task="", test="val"),
    "wildvision-plantnet": partial(layouts.class_folders, task="", test="val", prefix="images"),
}
TASKS = sorted(ASKED | PROBED)
LOWER_IS_BETTER = {"fungiclef"}
# A judge's rates leave out what cannot be read, so it has to guess for them to move.
GUESSES = {"judge": f"diagnostic: no\n{NO_FAULTS}"}


class Vlm:
    """It answers about the photos of its first run, and is lost with any other or with none."""

    backend, controls = "gpt-4o", ["no-image"]

    def __init__(self, task, root, provider):
        lay_out = partial(judge, provider=provider) if task == "judge" else ASKED[task]
        self.data, self._answer = lay_out(root)
        self._task, self._provider, self._familiar = task, provider, None
        provider.script = self._script

    def _script(self, asked):
        if asked.photos and (self._familiar is None or self._familiar >= {*asked.photos}):
            return self._answer(asked)
        if asked.body.get("logprobs"):
            return Says("Yes", alternatives={"Yes": 0.5, "No": 0.5})
        return GUESSES.get(self._task, "?")

    def newly_seen(self):
        """The brightness of each photo since the last look, and the calls that had none."""
        asked, self._provider.asked = self._provider.asked, []
        photos = [photo for call in asked for photo in call.photos]
        self._familiar = self._familiar or {*photos}
        brightness = [np.mean(Image.open(io.BytesIO(photo)).convert("RGB")) for photo in photos]
        return brightness, sum(not call.photos for call in asked)


class Encoder:
    backend, controls = "python:encoder.py:colour", []

    def __init__(self, task, root, provider):
        self.data = PROBED[task](root)
        Path("encoder.py").write_text(ENCODER)

    def newly_seen(self):
        noted = Path("brightness.txt")
        brightness = list(map(float, noted.read_text().split()))
        noted.unlink()
        return brightness, 0


def test_no_task_is_left_out():
    assert [task["name"] for task in harness.list_tasks()] == TASKS


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_every_task_can_be_perturbed(tmp_path, provider, task):
    model = (Vlm if task in ASKED else Encoder)(task, tmp_path / "data", provider)
    data = Layout(task, model.data.root)
    plain = evaluate(data, backend=model.backend)
    bright, _ = model.newly_seen()
    changes = [DARK, *model.controls]
    done = evaluate(data, *(f"--perturb={name}" for name in changes), backend=model.backend)
    seen, without_photo = model.newly_seen()
    assert plain.code == 0
    assert done.code == 0
    assert plain.json["metrics"].items() <= done.json["metrics"].items()

    # The plain repeat sends each tested photo as it was, and the change sends it darkened.
    repeated = sorted(value for value in seen if value in bright)
    darkened = sorted(value for value in seen if value not in bright)
    assert repeated
    assert darkened == pytest.approx([value / 10 for value in repeated], abs=1.5)
    assert bool(without_photo) == ("no-image" in changes)

    def flips(name):
        rates = (m for m in done.json["metrics"] if re.match(f"perturb/{name}/.*/flip_rate", m))
        return [done.value(rate) for rate in rates]

    headline = done.json["headline"][0]
    assert done.value(f"perturb/repeat/change/{headline}") == 0
    assert max(flips("repeat")) == 0
    for name in changes:
        change = done.value(f"perturb/{name}/change/{headline}")
        assert change > 0 if task in LOWER_IS_BETTER else change < 0
        assert max(flips(name)) > 0
