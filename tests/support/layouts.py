"""Small data sets in the layouts of LifeCLEF 2024 and WildVision."""

import csv
import json

import numpy as np

from .specimens import ROOT, photo_bytes

REAL = sorted(ROOT.glob("tasks/sample/*.jpg"))


def write_table(path, header, rows, delimiter=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as table:
        csv.writer(table, delimiter=delimiter).writerows([header, *rows] if header else rows)
    return path


def write_photo(path, content):
    """`content` is a number to paint, or a real photograph's path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(photo_bytes(content) if isinstance(content, int) else content.read_bytes())


class Layout:
    def __init__(self, task, root):
        self.task, self.root = task, root


SNAKES = ["Natrix natrix", "Coronella austriaca", "Vipera berus", "Naja naja"]


def snakeclef(root, photos_each=2):
    """Observation 10 + n is of class n."""
    header = [
        "observation_id",
        "endemic",
        "binomial_name",
        "code",
        "image_path",
        "class_id",
        "subset",
    ]
    rows = [
        [10 + n, False, name, f"C{n}", f"2021/{name.replace(' ', '_')}/{n}{view}.JPG", n, "val"]
        for n, name in enumerate(SNAKES)
        for view in range(photos_each)
    ]
    for row, photo in zip(rows, REAL, strict=False):
        write_photo(root / "val/SnakeCLEF2023-small_size" / row[4], photo)
    write_table(root / "SnakeCLEF2023-ValMetadata.csv", header, rows)
    rare = [[99, True, "Bitis arietans", "ZA", "1990/Bitis_arietans/1.jpg", 4, "train"]]
    write_table(root / "SnakeCLEF2023-TrainMetadata-iNat.csv", header, rare)
    write_table(root / "venomous_status_list.csv", ["class_id", "MIVS"], enumerate([0, 0, 1, 1, 1]))
    return Layout("snakeclef", root)


FUNGI = ["Boletus edulis", "Amanita phalloides", "Mycena pura"]


def fungiclef(root, task="fungiclef", train_each=6):
    """Val has classes 0, 1, 2 and an unknown. A photo's number is 6 times its class, or 7000."""
    header = ["observationID", "countryCode", "scientificName", "species", "Substrate", "Habitat"]
    header += ["image_path", "class_id", "poisonous"]

    def row(id, n, folder, photo):
        name = FUNGI[n] if n >= 0 else "Russula nova"
        write_photo(root / folder / f"{id}-{photo}.jpg", photo)
        cells = [f"{name} (L.) Fr.", name, f"soil {id}", "bog", f"{id}-{photo}.JPG", f"{n}.0"]
        return [id, "DK", *cells, f"{int(n == 1)}.0"]

    train = [
        row(100 * (n + 1) + k, n, "DF20_300", 6 * n + 20 * (k % 2) + 400 * (k % 3))
        for n in range(3)
        for k in range(train_each)
    ]
    val = [row(n + 1, n, "DF21_300", 6 * n + 20 * view) for n in range(3) for view in range(2)]
    write_table(root / "FungiCLEF2023_train_metadata_PRODUCTION.csv", header, train)
    write_table(
        root / "FungiCLEF2023_val_metadata_PRODUCTION.csv",
        header,
        [*val, row(4, -1, "DF21_300", 7000)],
    )
    write_table(root / "poison_status_list.csv", ["class_id", "poisonous"], enumerate([0, 1, 0]))
    return Layout(task, root)


PLANTS = {
    "1355000": "Festuca ovina subsp. guestfalica (Boenn.) K.Richt.",
    "1363875": "Festuca ovina L.",
    "1392608": "Nardus stricta L.",
    "1355868": "Poa alpina L.",
}


def plantclef(root):
    rows = [[f"{id}.jpg", "leaf", id, name] for id, name in PLANTS.items()]
    header = ["image_name", "organ", "species_id", "species"]
    write_table(root / "PlantCLEF2024singleplanttrainingdata.csv", header, rows, ";")
    truth = {"CBN-PdlC-A1-20130807": "[1363875, 1392608]", "RNNB-1-2-20230512": "[1355868]"}
    for plot, photo in zip(truth, REAL, strict=False):
        write_photo(root / f"PlantCLEF2024test/{plot}.jpg", photo)
    write_table(root / "truth.csv", ["plot_id", "species_ids"], truth.items(), ";")
    return Layout("plantclef", root)


def geolifeclef(root):
    """Species 0 to 24 are in both training surveys, and 30 in the first alone."""
    header = ["lon", "lat", "year", "geoUncertaintyInM", "areaInM2", "region", "country"]
    about = [3.9, 43.6, 2019, 5, "-inf", "MEDITERRANEAN", "France"]
    listed = [(30, 1234567)] + [(n, survey) for survey in (1234567, 212) for n in range(25)]
    rows = [[*about, f"{species}.0", survey] for species, survey in listed]
    write_table(root / "GLC24_PA_metadata_train.csv", [*header, "speciesId", "surveyId"], rows)
    write_table(root / "GLC24_PA_metadata_test.csv", [*header, "surveyId"], [[*about, 7654321]])
    for number, path in enumerate(
        ["train_rgb/67/45/1234567", "train_rgb/12/2/212", "test_rgb/21/43/7654321"]
    ):
        write_photo(root / f"PA_SatellitePatches_RGB/pa_{path}.jpeg", number)
        write_photo(root / f"PA_SatellitePatches_NIR/pa_{path.replace('rgb', 'nir')}.jpeg", 99)
    return Layout("geolifeclef", root)


BIRDS = {
    "asbfly": ("Muscicapa dauurica", "Asian Brown Flycatcher"),
    "houcro1": ("Corvus splendens", "House Crow"),
}


def write_tones(path, kilohertz, rate=32_000):
    """Five seconds of each tone in turn."""
    import soundfile

    path.parent.mkdir(parents=True, exist_ok=True)
    seconds = np.arange(5 * rate) / rate
    wave = np.concatenate([0.3 * np.sin(2000 * np.pi * k * seconds) for k in kilohertz])
    soundfile.write(path, wave, rate)


def birdclef(root):
    """The flycatcher sings at 8 kHz and the crow at 2."""
    header = [
        "primary_label",
        "secondary_labels",
        "type",
        "scientific_name",
        "common_name",
        "filename",
    ]
    rows = [
        [code, "[]", "['call']", *names, f"{code}/XC{n}.ogg"]
        for n, (code, names) in enumerate(BIRDS.items())
    ]
    write_table(root / "train_metadata.csv", header, rows)
    for row, kilohertz in zip(rows, (8, 2), strict=True):
        write_tones(root / "train_audio" / row[-1], [kilohertz, kilohertz])
    write_tones(root / "test_soundscapes/soundscape_1.ogg", [8, 2, 13])
    return Layout("birdclef", root)


def class_folders(root, task, test, prefix=""):
    """Two classes, dark and red."""
    for split, count in (("train", 4), (test, 2)):
        for name, base in (("dark_moth", 0), ("red_beetle", 15)):
            for n in range(count):
                number = base + n + 20 * (split != "train")
                write_photo(root / prefix / split / name / f"{n}.jpg", number)
    return Layout(f"wildvision-{task}", root)


def beluga(root):
    images = [{"id": n, "file_name": f"{n:012}.jpg"} for n in range(12)]
    notes = [{"image_id": n, "name": f"whale{n // 6:03}"} for n in range(12)]
    notes.append({"image_id": 0, "name": "a second animal"})
    for n, image in enumerate(images):
        number = n % 2 + 20 * (n % 3) + 15 * (n // 6)
        write_photo(root / "beluga.coco/images/train2022" / image["file_name"], number)
    file = root / "beluga.coco/annotations/instances_train2022.json"
    file.parent.mkdir()
    file.write_text(json.dumps({"images": images, "annotations": notes}))
    return Layout("wildvision-beluga", root)


def fishnet(root):
    """Red fish are pelagic and tropical. The others are neither, and have every other trait."""
    traits = [
        "Tropical",
        "Temperate",
        "Subtropical",
        "Boreal",
        "Polar",
        "freshwater",
        "saltwater",
        "brackish",
    ]
    header = [f"column{n}" for n in range(13)] + ["FeedingPath", *traits]
    for split, first in (("train", 0), ("test", 20)):
        rows = []
        for n in range(7):
            red, name = n % 2, f"{split}{n}.jpg"
            write_photo(root / "Image_Library/Gobiidae" / name, first + n // 2 + 15 * red)
            path = ["", "", "", f"https://fish.invalid/images/{name}", *[""] * 8, "Gobiidae"]
            feeding = "" if n == 6 else ["benthic", "pelagic"][red]
            rows.append([*path, feeding, float(red), *[1.0 - red] * 7])
        write_table(root / f"{split}.csv", header, rows)
    return Layout("wildvision-fishnet", root)


def iwildcam(root):
    rows = [
        [split, f"{split}{n}.jpg", n % 2, n // 2]
        for split in ("train", "test", "id_val")
        for n in range(4)
    ]
    for number, (_, name, y, _) in enumerate(rows):
        write_photo(root / "iwildcam_v2.0/train" / name, 20 * (number % 3) + 15 * y)
    write_table(root / "iwildcam_v2.0/metadata.csv", ["split", "filename", "y", "location"], rows)
    write_table(
        root / "iwildcam_v2.0/categories.csv", ["y", "name"], enumerate(["dark moth", "red beetle"])
    )
    return Layout("wildvision-iwildcam", root)


def kabr(root):
    """In class 1 only frame 5 is red: the maximum shows it, and a wrong stride cannot."""
    for split in ("train", "val"):
        rows = []
        for video in range(4):
            for frame in range(90):
                path = f"Z{split}{video}/{frame + 1}.jpg"
                write_photo(
                    root / "dataset/image" / path, 15 * (video % 2) * (frame == 5) + video // 2
                )
                rows.append([f"Z{video}", video, frame + 1, path, video % 2 if frame else 0])
        header = ["original_vido_id", "video_id", "frame_id", "path", "labels"]
        write_table(root / f"annotation/{split}.csv", header, rows, " ")
    return Layout("wildvision-kabr", root)


def mammalnet(root):
    for split in ("train", "test"):
        for video in range(5):
            for frame in range(31 if video == 4 else 32):
                number = 15 * (video % 2) * (frame == 31) + video // 2
                write_photo(root / f"frames/{split}{video}/frame_{frame + 1:02}.jpg", number)
        rows = [[f"trimmed_videos/{split}{n}.mp4", n % 2, 40 + n] for n in range(5)]
        write_table(root / f"annotation/composition/{split}.csv", None, rows, " ")
    return Layout("wildvision-mammalnet", root)


def colour_encoder(folder):
    """A backend whose embedding is a photo's colour. It notes each call in calls.txt."""
    (folder / "encoder.py").write_text(
        "def colour(photo):\n"
        "    with open('calls.txt', 'a') as calls:\n"
        "        calls.write('.')\n"
        "    return [*photo.convert('RGB').getpixel((0, 0)), 100, 200]\n"
    )
    return "python:encoder.py:colour"
