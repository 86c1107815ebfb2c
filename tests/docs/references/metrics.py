"""docs/metrics.md, from the built-in manifests and what each metric declares about itself."""

import inspect
import pkgutil
import re
import tomllib
from importlib import import_module
from pathlib import Path

from harness import scoring
from harness.catalog.registry import parts
from harness.scoring.metric import Metric

from .markdown import in_code, table

OPENING = """\
# Metric reference

A manifest's `metrics` names families of scores, and this page defines each family. A capitalised
part of a name varies, so `SPLIT/RANK/f1` stands for `known/genus/f1` and the like. Higher is better
unless a family says otherwise. [Scoring](scoring.md) explains the intervals, and
[perturbations](strategies.md#perturbations) add scores to any task. `make reference` writes this
page from the code.
"""


def reference():
    files = sorted((Path(__file__).parents[3] / "tasks").glob("*.toml"), key=lambda file: file.stem)
    manifests = {file.stem: tomllib.loads(file.read_text(encoding="utf-8")) for file in files}
    tasks = [
        [f"`{name}`", in_code(manifest["headline"]), links(manifest["metrics"])]
        for name, manifest in manifests.items()
    ]
    named = parts(Metric)
    added = [metric for name, metric in sorted(general_metrics().items()) if name not in named]
    return "\n".join(
        [
            OPENING,
            table(["Task", "Headline scores, the primary one first", "Families"], tasks),
            "## Families that a manifest can name\n",
            *map(family_entry, named.values()),
            "## Families that are added where they apply\n",
            *map(family_entry, added),
        ]
    )


def general_metrics():
    """Every metric in the package `scoring`, by name, including those that no manifest names."""
    found = pkgutil.iter_modules(scoring.__path__, "harness.scoring.")
    values = [value for module in found for value in vars(import_module(module.name)).values()]
    return {value.name: value for value in values if isinstance(value, Metric)}


def links(families):
    return ", ".join(f"[`{name}`](#{name})" for name in families)


def family_entry(metric):
    scores = [
        [f"`{capitalised(pattern)}`", capitalised(term.title), term.meaning]
        for pattern, term in metric.terms.items()
    ]
    entry = [f"### `{metric.name}`\n"]
    if definition := inspect.getdoc(metric.score):
        entry.append(f"{definition}\n")
    entry.append(table(["Score", "Title", "Meaning"], scores))
    if metric.lower_is_better:
        entry.append(f"Lower is better for {in_code(metric.lower_is_better)}.\n")
    if metric.zero_is_best:
        entry.append(f"Zero is best for {in_code(metric.zero_is_best)}.\n")
    return "\n".join(entry)


def capitalised(pattern):
    """The pattern with a placeholder such as `{rank}` written as RANK."""
    return re.sub(r"\{(\w+)\}", lambda found: found[1].upper(), pattern)
