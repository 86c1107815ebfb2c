"""Build and filter a report of 10 runs of 5,000, perhaps in turn with an older release.

Usage: python -m perf.reporting [OLDER_HARNESS_COMMAND]
"""

import json
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.specimens import ROOT, Specimens, lines, made_up_lineages

from .measure import HARNESS, measure

WORDS = (ROOT / "docs/scoring.md").read_text().split()
ROUNDS = 3
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
TIME_A_KEYSTROKE = """text => {
  const start = performance.now(), search = document.querySelector("[name=search]");
  search.value = text;
  search.dispatchEvent(new Event("input", { bubbles: true }));
  return document.body.offsetHeight && performance.now() - start;
}"""


def make_runs(folder, releases):
    """Real photographs, and replies that are all different and carry a 40-word explanation.

    Each release scores them in a folder of its own.
    """
    lineages, rng = made_up_lineages(1000), random.Random(0)
    data = Specimens(folder / "data", lineages[::2], [(*x[:2], "", "") for x in lineages[1::2]], 5)
    photos = [path.read_bytes() for path in (ROOT / "tasks/sample").glob("*.jpg")]
    for number, name in enumerate(data.names):
        (data.root / name).write_bytes(photos[number % 9] + str(number).encode())
    for model in range(10):
        with (file := folder / f"model-{model}.jsonl").open("w") as replies:
            for name, truth in zip(data.names, data.lineages, strict=True):
                said = truth if rng.random() < 0.5 + model / 50 else rng.choice(lineages)
                reply = f"{lines(said)}\nCharacters: {' '.join(rng.choices(WORDS, k=40))}"
                print(json.dumps({"image": name, "reply": reply}), file=replies)
        for command, own in releases.items():
            own.mkdir(exist_ok=True)
            flags = ["--task", "terraincognita", "--data", data.root, "--replies", file]
            measure([command, "score", *flags], own)


def build_and_filter(command, folder, playwright):
    built = measure([command, "report", "--out", "report.html"], folder)
    megabytes = (folder / "report.html").stat().st_size / 1e6
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
    page, start = browser.new_page(), time.perf_counter()
    page.goto((folder / "report.html").as_uri())
    page.wait_for_selector("body.ready")
    opening = time.perf_counter() - start
    slowest = max(page.evaluate(TIME_A_KEYSTROKE, "gbabada"[:typed]) for typed in range(8))
    browser.close()
    return (
        f"built in {built.seconds:.1f} s, {megabytes:.1f} MB, opens in {opening:.2f} s, "
        f"at most {slowest:.0f} ms a keystroke"
    )


def main():
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        releases = {older: Path(name, "older") for older in sys.argv[1:2]}
        releases[HARNESS] = Path(name, "this")
        make_runs(Path(name), releases)
        for _ in range(ROUNDS):
            for command, folder in releases.items():
                print(f"{folder.name} release: {build_and_filter(command, folder, playwright)}")


if __name__ == "__main__":
    main()
