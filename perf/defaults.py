"""Race the harness and Inspect at their default settings, against replies as slow as a model's.

Usage: python -m perf.defaults [PATH_TO_INSPECT]
"""

import io
import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import harness
from tests.support.specimens import ROOT, Specimens, made_up_lineages

from .beside_inspect import grainy
from .measure import HARNESS, measure
from .server import calls_to, server

CALLS = 800
MODELS = ["gpt-4o", "gpt-4o-mini", "gpt-4.1", "gpt-4.1-mini"]
EIGHT_CELLS = ["--vary=format=lines,json", "--vary=explain", "--vary=persona=entomologist,none"]


def lay_out(root, photos, jpeg_of):
    data = Specimens(root, made_up_lineages(photos // 4), [], 4)
    for number, name in enumerate(data.names):
        (root / name).write_bytes(jpeg_of(number))
    messages = harness.show_task("terraincognita")["messages"]
    (root / "prompt.json").write_text(json.dumps([m["parts"][-1]["text"] for m in messages]))
    return root


def small_photo(number):
    noise, buffer = np.random.default_rng(number).integers(0, 256, (24, 32, 3), "u1"), io.BytesIO()
    Image.fromarray(noise).resize((320, 240)).save(buffer, "JPEG")
    return buffer.getvalue()


def timed(command, url, calls=CALLS):
    """Run a command in an empty folder, and check with the server that it made every call once."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(ROOT / "perf/inspect_task.py", folder)
        environment = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "dummy"}
        environment |= dict.fromkeys(["INSPECT_CACHE_DIR", "XDG_DATA_HOME"], folder)
        before = calls_to(url)
        measured = measure(command, folder, environment)
        assert calls_to(url) - before == calls
    return measured


def ours(command, models, data):
    backends = [f"--backend={model}" for model in models]
    return [HARNESS, command, *backends, "--task", "terraincognita", "--data", data]


def theirs(inspect, models, data):
    """The one flag that is not a default chooses the API that the server speaks."""
    named = ",".join(f"openai/{model}" for model in models)
    flags = ["--model", named, "-T", f"data={data}", "-M", "responses_api=false"]
    return [Path(inspect).absolute(), "eval", "inspect_task.py", *flags]


def describe(run):
    return f"{run.seconds:5.1f} s, {run.cpu_seconds:4.1f} CPU s, {run.megabytes:3.0f} MB"


def main(inspect=None):
    with tempfile.TemporaryDirectory() as folder, server("lognormal") as url:
        for models in (MODELS[:1], MODELS):
            photos = CALLS // len(models)
            data = lay_out(Path(folder, f"{photos}"), photos, small_photo)
            run = timed(ours("eval", models, data), url)
            line = f"{len(models)} x {photos} photos: harness {describe(run)}"
            if inspect:
                rival = timed(theirs(inspect, models, data), url)
                line += f" | Inspect {describe(rival)} | {rival.seconds / run.seconds:.1f} times"
            print(line, flush=True)

        data = lay_out(Path(folder, "cells"), CALLS // 8, small_photo)
        run = timed([*ours("ablate", MODELS[:1], data), *EIGHT_CELLS], url)
        print(f"8 cells x {CALLS // 8} photos: harness {describe(run)}", flush=True)

        jpeg = grainy(ROOT / "tasks/sample/s01.jpg", (4000, 3000))
        data = lay_out(Path(folder, "large"), CALLS // 4, lambda number: jpeg + b"%d" % number)
        run = timed([*ours("eval", MODELS, data), "--max-cost", 1000], url)
        print(f"4 x {CALLS // 4} photos of 12 megapixels: harness {describe(run)}")
        run = timed(ours("eval", ["openai:unknown"], data), url, CALLS // 4)
        print(f"The same photos, sent unshrunk to one model: harness {describe(run)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
