"""An ablation that an earlier release left unfinished carries on, and buys nothing twice.

Commit 30f3774 wrote fixtures/unfinished_ablation.zip, by ABLATE with `--max-cost 0.014`. That
bought the two cells without a persona, and one reply of the third cell. The files that list the
photos' paths are left out, and the repository's path is a placeholder. It is never regenerated.
"""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.support.command import run
from tests.support.fixed_address import at_fixed_address
from tests.support.specimens import ROOT

ABLATE = (
    "ablate --backend gpt-4.1 --task sample --limit 4 --period 2026-Q3 "
    "--vary persona=none,entomologist --vary format=lines,json "
    "--concurrency 1 --max-tokens 200 --json"
)
PHOTO_SIZES = [(480, 640), (640, 427), (640, 426), (640, 480)]
"""No two of the four photos have one size. The third cell has its reply about the first."""
NEVER_BOUGHT = Counter(
    [("entomologist", "lines", size) for size in PHOTO_SIZES[1:]]
    + [("entomologist", "json", size) for size in PHOTO_SIZES]
)


@pytest.fixture
def unfinished(provider):
    """Unpack the cache and the runs, and yield the ablation's file."""
    shutil.unpack_archive(ROOT / "tests/fixtures/unfinished_ablation.zip")
    for file in Path("results").glob("*/run.json"):
        file.write_text(file.read_text().replace("<repository>", ROOT.as_posix()))
    (file,) = Path("results/ablations").iterdir()
    with at_fixed_address(provider):
        yield file


def cell_and_photo(asked):
    persona = "entomologist" if asked.system else "none"
    return persona, "json" if "JSON" in asked.text else "lines", asked.image.size


@pytest.mark.server
@pytest.mark.parametrize("deleted", [None, "cache", "results"])
def test_repeating_the_command_buys_only_what_is_missing(unfinished, provider, deleted):
    """The cache and the runs' journals each hold every reply, so either is enough."""
    before = json.loads(unfinished.read_text())
    assert before["status"] == "incomplete"
    if deleted:
        shutil.rmtree(deleted)

    finished = run(*ABLATE.split())
    assert finished.code == 0
    assert finished.json["runs"] == before["runs"]
    assert Counter(map(cell_and_photo, provider.asked)) == NEVER_BOUGHT
    assert list(unfinished.parent.iterdir()) == [unfinished]
    assert json.loads(unfinished.read_text())["status"] == "complete"

    provider.asked.clear()
    repeated = run(*ABLATE.split())
    assert repeated.code == 0
    assert provider.asked == []
    assert repeated.json["effects"] == finished.json["effects"]
