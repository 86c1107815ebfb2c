"""Score replies that were collected elsewhere."""

import json
from pathlib import Path

from .command import run


def score_lines(data, entries):
    Path("replies.jsonl").write_text("\n".join(map(json.dumps, entries)))
    flags = ["--task", "terraincognita", "--data", data.root, "--replies", "replies.jsonl"]
    return run("score", *flags, "--json")


def score_texts(data, texts):
    return score_lines(
        data, [{"image": n, "reply": t} for n, t in zip(data.names, texts, strict=True)]
    )
