"""Collect and score 1,000 photos with the harness and with Inspect, in one go.

Usage: python -m perf.beside_inspect PATH_TO_INSPECT [PATH_TO_AN_OLDER_HARNESS]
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

from .measure import HARNESS, measure, median
from .server import calls_to, server

ROUNDS = 3
INSPECT_FLAGS = (
    "-M responses_api=false --ctl-server false --max-connections 64 --display none --no-log-images "
    "--no-log-realtime --no-score-display --no-log-model-api --log-buffer 1000 --cache 1Y"
)


def grainy(photo, size):
    """A sample photograph, enlarged, with enough sensor noise to weigh what a real one does."""
    pixels = np.asarray(Image.open(photo).convert("RGB").resize(size), np.float32)
    pixels += np.random.default_rng(0).normal(0, 7, (*size[::-1], 1))
    buffer = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


def lay_out(root, photos):
    """One photo in twenty is 4000x3000. A comment makes each file unique, so each is asked."""
    originals = sorted((ROOT / "tasks/sample").glob("*.jpg"))
    small = [grainy(photo, (1024, 768)) for photo in originals]
    large = [grainy(photo, (4000, 3000)) for photo in originals[:3]]
    lineages = made_up_lineages(photos // 4)
    data = Specimens(root, lineages[::2], [(*x[:2], "", "") for x in lineages[1::2]], 4)
    for number, name in enumerate(data.names):
        jpeg = large[number % 3] if number % 20 == 19 else small[number % 9]
        (root / name).write_bytes(jpeg[:2] + b"\xff\xfe\x00\x0a%08d" % number + jpeg[2:])
    messages = harness.show_task("terraincognita")["messages"]
    (root / "prompt.json").write_text(json.dumps([m["parts"][-1]["text"] for m in messages]))
    kilobytes = [round(np.mean([len(jpeg) for jpeg in kind]) / 1000) for kind in (small, large)]
    print(f"{photos:,} photos, of {kilobytes[0]:,} kB and {kilobytes[1]:,} kB", flush=True)
    return root


def cold_then_warm(command, url, photos):
    """Check with the server that the cold run asked for everything and the warm one for nothing."""
    with tempfile.TemporaryDirectory() as folder:
        environment = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "dummy"}
        environment |= dict.fromkeys(["INSPECT_CACHE_DIR", "XDG_DATA_HOME"], folder)
        for expected_calls in (photos, 0):
            before = calls_to(url)
            yield measure(command, folder, environment)
            assert calls_to(url) - before == expected_calls
            # The warm run has only the cache, not the finished run.
            shutil.rmtree(Path(folder, "results"), ignore_errors=True)


def ours(data, program=HARNESS):
    flags = "eval --backend gpt-4o --task terraincognita --concurrency 64 --data"
    return [program, *flags.split(), data]


def main(inspect, older=None):
    inspect = Path(inspect).absolute()
    with tempfile.TemporaryDirectory() as folder, server(0.2) as url:
        data = lay_out(Path(folder, "thousand"), 1000)
        task = shutil.copy(ROOT / "perf/inspect_task.py", folder)
        flags = ["--model", "openai/gpt-4o", "-T", f"data={data}", *INSPECT_FLAGS.split()]
        theirs = [inspect, "eval", f"../{Path(task).parent.name}/inspect_task.py", *flags]
        rounds = [
            [
                *(measure([program, "--help"], folder) for program in (HARNESS, inspect)),
                *cold_then_warm(ours(data), url, 1000),
                *cold_then_warm(theirs, url, 1000),
            ]
            for _ in range(ROUNDS)
        ]
        helps, their_help, cold, warm, their_cold, their_warm = map(
            median, zip(*rounds, strict=True)
        )
        if older:
            cold_runs = [
                [next(cold_then_warm(ours(data, one), url, 1000)) for one in (HARNESS, older)]
                for _ in range(ROUNDS)
            ]
            now, then = map(median, zip(*cold_runs, strict=True))
            print(f"cold    harness {now.seconds:5.2f} s | older release {then.seconds:5.2f} s")
        many = lay_out(Path(folder, "ten-thousand"), 10_000)
        large, _ = cold_then_warm([*ours(many), "--max-cost", 1000], url, 10_000)
    print("Inspect", measure([inspect, "--version"], ROOT).output.strip())
    for name, a, b in (
        ("cold", cold, their_cold),
        ("warm", warm, their_warm),
        ("--help", helps, their_help),
    ):
        print(
            f"{name:7} harness {a.seconds:5.2f} s {a.megabytes:4.0f} MB | "
            f"Inspect {b.seconds:5.2f} s {b.megabytes:5.0f} MB | "
            f"{b.seconds / a.seconds:.1f} times faster"
        )
    print(
        f"10,000 photos: {large.seconds:.1f} s and {large.megabytes:.0f} MB, which is "
        f"{large.seconds / cold.seconds:.1f} times the time and "
        f"{large.megabytes / cold.megabytes:.2f} times the memory"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
