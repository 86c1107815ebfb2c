"""Time `harness eval --dry-run --limit 10` on exports of 50,000 rows, beside ones of 5,000."""

import json
import os
import tempfile
from pathlib import Path

from tests.exports import samples
from tests.support.field import write_json
from tests.support.layouts import write_table
from tests.support.specimens import made_up_lineages, photo_bytes

from .measure import HARNESS, measure, median

SIZES = (5_000, 50_000)
NAMES = [f"{genus} {epithet}" for *_, genus, epithet in made_up_lineages(1000)]


def photos(folder, count):
    """Each photo's number, path and name. Every station has the same file names."""
    for n in range(count):
        path = f"img/s{n // 500}/IMG_{n % 500:04}.jpg"
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(photo_bytes(n % 8000, (8, 8)))
        yield n, path, NAMES[n // 3 % len(NAMES)]


def inaturalist(count):
    rows = [[n, f"{samples.SERVER}/{path}", name] for n, path, name in photos(Path("inat"), count)]
    return write_table(Path("inat/observations.csv"), ["id", "image_url", "scientific_name"], rows)


def darwin_core(count):
    folder = samples.darwin_core()
    rows = list(photos(folder, count))
    occurrences = (f"{n}\tx\t{name} L.\t{name}\n" for n, _, name in rows)
    media = (f"{n}\tStillImage\t{samples.SERVER}/{path}\n" for n, path, _ in rows)
    for name, lines in (("occurrence", occurrences), ("multimedia", media)):
        (folder / f"{name}.txt").write_text("header\n" + "".join(lines))
    return folder


def camtrap_dp(count):
    folder = samples.camtrap_dp()
    rows = list(photos(folder, count))
    media = [[n, "d", "2026-05-01T10:00:00Z", path] for n, path, _ in rows]
    write_table(folder / "media.csv", ["mediaID", "deploymentID", "timestamp", "filePath"], media)
    header = ["mediaID", "eventID", "observationType", "scientificName"]
    write_table(
        folder / "observations.csv", header, [[n, n // 3, "animal", name] for n, _, name in rows]
    )
    return folder


def coco(count):
    rows = list(photos(Path("coco"), count))
    content = {
        "images": [{"id": n, "file_name": path, "seq_id": n // 3} for n, path, _ in rows],
        "categories": [{"id": name, "name": name} for name in NAMES],
        "annotations": [{"image_id": n, "category_id": name} for n, _, name in rows],
    }
    return write_json(Path("coco/all.json"), content)


def timed(make, count):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        command = [HARNESS, "eval", "--backend", "gpt-4o", "--data", make(count), "--limit", 10]
        found = median([measure([*command, "--dry-run", "--json"], folder) for _ in range(3)])
        os.chdir(Path(folder).parent)
    assert json.loads(found.output)["requests"] == 10
    return found


def main():
    for make in (inaturalist, darwin_core, camtrap_dp, coco):
        few, many = (timed(make, count) for count in SIZES)
        print(
            f"{make.__name__}: {many.seconds:.1f} s and {many.megabytes:.0f} MB, "
            f"{many.seconds / few.seconds:.1f} times as long as a tenth of it"
        )


if __name__ == "__main__":
    main()
