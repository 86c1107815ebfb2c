"""A remembered hash saves reading a photo, and never hides a change to it."""

import os

import pytest

from harness.datasets import hashes
from tests.support.command import evaluate
from tests.support.specimens import photo_bytes


@pytest.fixture
def reads(data, monkeypatch):
    """The photos that are read for their hashes. All are large and have settled."""
    read, paths = hashes.read_photo, []
    monkeypatch.setattr(hashes, "_LARGE", 0)
    monkeypatch.setattr(hashes, "_SETTLED_NS", 0)
    monkeypatch.setattr(hashes, "has_reliable_ctime", lambda folder: True)
    monkeypatch.setattr(hashes, "read_photo", lambda path: paths.append(path) or read(path))
    return paths


def test_only_a_replaced_photo_is_read_again_even_with_its_size_and_date_kept(data, reads):
    photo = data.root / data.names[0]
    photo.write_bytes(photo_bytes(0).ljust(2000))
    first, before = evaluate(data), photo.stat()
    assert evaluate(data).json["run"] == first.json["run"]
    assert len(reads) == 12
    photo.write_bytes(photo_bytes(1).ljust(2000))
    os.utime(photo, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert evaluate(data).counts["cached"] == 11
    assert reads[12:] == [photo]


@pytest.mark.parametrize(
    ("name", "value"), [("_SETTLED_NS", 10**18), ("has_reliable_ctime", lambda folder: False)]
)
def test_a_fresh_file_or_one_on_a_card_is_always_read(data, reads, monkeypatch, name, value):
    monkeypatch.setattr(hashes, name, value)
    assert evaluate(data).code == 0
    assert evaluate(data).code == 0
    assert len(reads) == 24


def test_damaged_hashes_are_found_afresh(data, reads, tmp_path):
    evaluate(data)
    [file] = (tmp_path / "cache/photos/hashes").iterdir()
    file.write_bytes(b"\xff{")
    assert evaluate(data).counts["cached"] == 12
    assert len(reads) == 24
