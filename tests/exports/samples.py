"""A made-up export in each format. Each function gives the folder that it lies in."""

import json
import shutil
from pathlib import Path

import pyarrow
import pyarrow.parquet

from tests.support.field import photos, write_json
from tests.support.layouts import write_table
from tests.support.specimens import photo_bytes

SERVER = "http://127.0.0.1:9"
"""Nothing is ever fetched from it."""


def inaturalist(server=SERVER, with_photos=True):
    header = ["id", "observed_on", "image_url", "place_guess", "coordinates_obscured"]
    header += ["scientific_name", "common_name", "iconic_taxon_name"]
    names = [("Aglais io", "Peacock"), ("Aglais", ""), ("Nymphalidae", "Brush-footed Butterflies")]
    rows = [
        [
            70 + n,
            "2026-05-01",
            f"{server}/photos/{90 + n}/medium.jpg",
            "Tartu",
            "false",
            *pair,
            "Insecta",
        ]
        for n, pair in enumerate(names)
    ]
    write_table(Path("inat/observations-1.csv"), header, rows)
    return photos("inat", *["70.jpg", "photos/91/medium.jpg", "72.jpg"] * with_photos)


def darwin_core():
    def described(tag, kind, file, key, terms):
        fields = "".join(
            f'<field index="{at}" term="http://rs.tdwg.org/dwc/terms/{term}"/>'
            for at, term in enumerate(terms, 1)
        )
        return (
            f'<{tag} encoding="UTF-8" fieldsTerminatedBy="\\t" linesTerminatedBy="\\n" '
            f'fieldsEnclosedBy="" ignoreHeaderLines="1" rowType="{kind}">'
            f'<files><location>{file}</location></files><{key} index="0"/>{fields}</{tag}>'
        )

    folder = photos("dwca", "img/a.jpg", "img/b.jpg", "img/c.jpg")
    core, media = ["identifier", "scientificName", "species"], ["type", "identifier"]
    (folder / "meta.xml").write_text(
        '<archive xmlns="http://rs.tdwg.org/dwc/text/">'
        + described("core", "http://rs.tdwg.org/dwc/terms/Occurrence", "occurrence.txt", "id", core)
        + described(
            "extension",
            "http://rs.gbif.org/terms/1.0/Multimedia",
            "multimedia.txt",
            "coreid",
            media,
        )
        + "</archive>"
    )
    occurrences = [
        ["1", "c.jpg", "Inachis io (Linnaeus, 1758)", "Aglais io"],
        ["2", "x", "Ixodes ricinus (Linnaeus, 1758)", "Ixodes ricinus"],
    ]
    links = [
        [key, "StillImage", f"{SERVER}/img/{name}.jpg"]
        for key, name in zip(["1", "1 ", "2"], "abc", strict=False)
    ]
    links.append(["2", "Sound", f"{SERVER}/song.mp3"])
    for name, rows in (
        ("occurrence", [["gbifID", *core], *occurrences]),
        ("multimedia", [["gbifID", *media], *links]),
    ):
        (folder / f"{name}.txt").write_text("".join("\t".join(row) + "\n" for row in rows))
    return folder


def zipped_darwin_core():
    folder = darwin_core()
    Path("zipped").mkdir()
    shutil.move(folder / "img", "zipped")
    shutil.make_archive("zipped/0012-download", "zip", folder)
    return Path("zipped")


def camtrap_dp():
    folder = photos("dp", *(f"media/{n}.JPG" for n in range(5)))
    tables = ("deployments", "media", "observations")
    write_json(
        folder / "datapackage.json",
        {
            "resources": [{"name": name, "path": f"{name}.csv"} for name in tables],
            "taxonomic": [{"scientificName": "Aves", "taxonRank": "class"}],
        },
    )
    write_table(folder / "deployments.csv", ["deploymentID", "locationName"], [["d", "Pond"]])
    media = [[f"m{n}", "d", f"2026-05-01T10:0{n}:00+02:00", f"media/{n}.JPG"] for n in range(5)]
    write_table(folder / "media.csv", ["mediaID", "deploymentID", "timestamp", "filePath"], media)
    seen = [(0, "animal", "Ardea cinerea"), (0, "animal", "Anas platyrhynchos"), (1, "blank", "")]
    seen += [(2, "human", ""), (3, "animal", "Aves")]
    header = ["deploymentID", "mediaID", "eventID", "observationLevel", "eventStart", "eventEnd"]
    rows = [["d", f"m{n}", f"e{n // 2}", "media", "", "", *what] for n, *what in seen]
    span = ["2026-05-01T08:03:30Z", "2026-05-01T08:05:00Z"]
    rows.append(["d", "", "e2", "event", *span, "animal", "Vulpes vulpes"])
    write_table(folder / "observations.csv", [*header, "observationType", "scientificName"], rows)
    return folder


def coco_camera_traps():
    names = [f"S1/B0{n}/IMG_0001.JPG" for n in range(3)]
    content = {
        "images": [
            {"id": f"i{n}", "file_name": name, "seq_id": "s"} for n, name in enumerate(names)
        ],
        "categories": [
            {"id": n, "name": name} for n, name in enumerate(["empty", "zebra", "wildebeest"])
        ],
        "annotations": [
            {"image_id": f"i{photo}", "category_id": category, "count": float("nan")}
            for photo, category in [(0, 0), (1, 1), (2, 1), (2, 2)]
        ],
    }
    write_json(Path("cct/season.json"), content)
    return photos("cct", *names)


def inat21():
    lineage = {"kingdom": "Plantae", "order": "Fagales", "family": "Fagaceae", "genus": "Quercus"}
    content = {
        "images": [{"id": 1, "file_name": "val/00001_Quercus_robur/a.jpg"}],
        "categories": [{"id": 0, "name": "Quercus robur", "specific_epithet": "robur", **lineage}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 0}],
    }
    write_json(Path("inat21/val.json"), content)
    return photos("inat21", "val/00001_Quercus_robur/a.jpg")


def bold():
    header = ["processid", "order_name", "genus_name", "species_name", "image_urls"]
    rows = [
        [
            "P1",
            "Hymenoptera",
            "Bombus",
            "Bombus terrestris",
            f"{SERVER}/pics/a+1.jpg|{SERVER}/pics/b+1.jpg",
        ],
        ["P2", "Hymenoptera", "Bombus", "Bombus sp. 3", f"{SERVER}/pics/c+1.jpg"],
    ]
    write_table(Path("bold/bold_data.txt"), header, rows, "\t")
    return photos("bold", "a+1.jpg", "b+1.jpg", "c+1.jpg")


def wildlife_insights():
    header = [
        "deployment_id",
        "filename",
        "location",
        "is_blank",
        "wi_taxon_id",
        "class",
        "genus",
        "species",
    ]
    rows = [
        [
            "north",
            "1.JPG",
            "gs://bucket/deployment/1/a.JPG",
            0,
            "x",
            "Mammalia",
            "Sus",
            "scrofa scrofa",
        ],
        ["south", "1.JPG", "gs://bucket/deployment/2/b.JPG", 1, "y", "", "", ""],
    ]
    write_table(Path("wi/images.csv"), header, rows)
    write_table(Path("wi/cameras.csv"), ["camera_id", "make"], [[1, "Bushnell"]])
    return photos("wi", "north/1.JPG", "south/1.JPG")


def timelapse():
    rows = [["IMG_1.JPG", f"Line1\\Station{n}", name] for n, name in enumerate(["tapir", "ocelot"])]
    write_table(Path("tl/TimelapseData.csv"), ["File", "RelativePath", "img_species"], rows)
    return photos("tl", "Line1/Station0/IMG_1.JPG", "Line1/Station1/IMG_1.JPG")


def image_folder():
    folder = photos("hub", "train/a.jpg", "test/a.jpg", "test/b.jpg")
    for split, names in (("train", ["oak"]), ("test", ["oak", "ash"])):
        lines = [
            json.dumps({"file_name": f"{f}.jpg", "label": name})
            for f, name in zip("ab", names, strict=False)
        ]
        (folder / split / "metadata.jsonl").write_text("\n".join(lines))
    return folder


def parquet():
    about = {"info": {"features": {"label": {"names": ["oak", "ash"], "_type": "ClassLabel"}}}}
    images = [{"bytes": photo_bytes(n), "path": None} for n in range(3)]
    table = pyarrow.table(
        {"image": images, "label": [1, 0, 1]}, metadata={"huggingface": json.dumps(about)}
    )
    Path("shards/data").mkdir(parents=True)
    pyarrow.parquet.write_table(table, "shards/data/test-00000-of-00001.parquet")
    return Path("shards")
