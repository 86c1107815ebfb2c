"""Print what an ablation, a comparison, a drift analysis, a study or the history found."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..core import counted, some_of, unknown_name
from .terminal import dollars, print_json, print_table, say, score_cell

Document = Mapping[str, Any]

if TYPE_CHECKING:
    import pandas

_MOST_CHANGES = 10


def print_ablation(found: Document) -> None:
    metric = found["metric"]
    say(f"{found['task']}: {metric}, on {counted(found['samples'], 'shared sample')}\n", "bold")
    print_table(
        [*found["factors"], "score", "cost"],
        (
            [*c["levels"].values(), score_cell(c["score"]), dollars(c["cost_usd"])]
            for c in found["cells"]
        ),
    )
    say()
    effects = {
        name: by.get(metric, {}) for name, by in (found["effects"] | found["interactions"]).items()
    }
    print_table(
        ["against the first level", "effect", "p (Holm)", "detectable"],
        ([name, _effect(e), _p(e), _number(e.get("detectable"))] for name, e in effects.items()),
    )
    say(
        "\ndetectable: the smallest effect that this many clusters would find four times in five",
        "dim",
    )
    for backend, best in found["best"].items():
        if best:
            levels = " ".join(
                f"{f}={level}" for f, level in best["levels"].items() if f != "backend"
            )
            say(f"Best for {backend}, picked on half the clusters: {levels}")
            score, gain = score_cell(best["held_out"]), _effect(best["gain"])
            say(f"  on the other half {score}, a gain of {gain}")
    say(f"Spent: {dollars(found['cost_usd'])}")


def print_comparison(found: Document, metrics: Sequence[str]) -> None:
    for comparison in found["comparisons"]:
        differences = comparison["differences"]
        shared = counted(found["samples"], "sample")
        say(f"{comparison['run']}\nminus {found['baseline']}, on {shared}\n", "bold")
        shown = _chosen(metrics or found["headline"], differences)
        print_table(
            ["", "difference", "p"],
            ([n, _effect(differences[n]), _p(differences[n])] for n in shown),
        )
        _print_differing(comparison["differs"])


def print_drift(found: Document, metrics: Sequence[str]) -> None:
    say(
        f"{found['old']}\nto {found['new']}, with {counted(found['anchor'], 'sample')} in both",
        "bold",
    )
    for name in _chosen(metrics or found["headline"], found["changes"]):
        say()
        print_table(
            [name, "change", "p"],
            ([t, _effect(e), _p(e)] for t, e in found["changes"][name].items()),
        )
    say()
    for when, served in found["served_models"].items():
        say(f"Served, {when}: {', '.join(served) or 'not recorded'}")
    samples = found["samples"]
    for kind in (
        kind for kind in ("relabelled", "removed", "added", "unanswered") if samples[kind]
    ):
        say(f"{kind.title()} ({len(samples[kind]):,}): {some_of(samples[kind])}")
    # A changed genus changes the species too, so each sample is shown at its coarsest change.
    changed = list({change["sample"]: change for change in reversed(samples["changed"])}.values())[
        ::-1
    ]
    say(f"Answered differently: {counted(len(changed), 'sample')}")
    for change in changed[:_MOST_CHANGES]:
        say("  {sample}: {field} was {old}, is {new}".format(**change))
    if len(changed) > _MOST_CHANGES:
        say("  --json lists them all.", "dim")


def print_study(found: Document) -> None:
    say(f"Period {found['period']}\n", "bold")
    for result in found["results"]:
        primary = result["headline"][0]
        say(f"{result['run']} ({result['status']})")
        say(f"  {result['stopped'] or primary + ' ' + score_cell(result['metrics'][primary])}")
    for error in found["errors"]:
        say("Not run: {backend} on {task}: {error}".format(**error), "red")
    say(f"Spent: {dollars(found['cost_usd'])}")


def _print_differing(differs: Document) -> None:
    say("\nThe runs differ in:" if differs else "\nThe runs are set up alike.")
    for name, (first, second) in differs.items():
        say(f"  {name}: {first} -> {second}")
    say()


def _chosen(names: Sequence[str], known: Collection[str]) -> Sequence[str]:
    for name in (name for name in names if name not in known):
        raise unknown_name("--metric", "metric", name, known)
    return names


def _effect(effect: Document) -> str:
    if effect.get("value") is None:
        return "-"
    interval = "" if effect["low"] is None else f" [{effect['low']:+.3f}, {effect['high']:+.3f}]"
    return f"{effect['value']:+.3f}{interval}"


def _p(effect: Document) -> str:
    return "" if effect.get("p") is None else f"{effect['p']:.4f}"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def print_history(frame: "pandas.DataFrame", all_metrics: bool, as_json: bool) -> None:
    rows = json.loads(frame.to_json(orient="records", double_precision=15))
    if as_json:
        print_json({"history": rows})
        return
    tables: dict[str, dict[str, dict[str, str]]] = {}
    for row in (row for row in rows if all_metrics or row["primary"]):
        table = tables.setdefault(f"{row['task']}: {row['metric']}", {})
        cells = table.setdefault(f"{row['backend']} {row['setup']}".strip(), {})
        cell = score_cell(row) + " incomplete" * (row["status"] != "complete")
        cells[row["period"]] = "\n".join(filter(None, [cells.get(row["period"]), cell]))
    for title, table in tables.items():
        periods = sorted({period for cells in table.values() for period in cells})
        say(title, "bold")
        print_table(
            ["", *periods], ([m, *(c.get(p, "-") for p in periods)] for m, c in table.items())
        )
        say()
