"""The table of models by perturbations, which the terminal, `table` and the page all show."""

from collections.abc import Iterator, Mapping, Sequence

from ..core import in_a_list, some_of
from ..files.table_model import Cell, Heading, Row, Table
from ..perturbing.kinds import is_control
from ..scoring.comparison import SIGNIFICANCE
from ..stats.formatting import (
    NOTHING,
    ROUGH_INTERVALS,
    change_text,
    interval_text,
    range_text,
    score_text,
)
from .consistency import REPEAT, Consistency
from .documents import PairedChange

ByModel = Mapping[str, Sequence[Consistency]]
"""Each model's findings, by its label. All are on one metric."""


def consistency_table(by_model: ByModel, about: str, notes: Sequence[str] = ()) -> Table:
    """Give each model a row of changes and a row of flip rates, with a column a perturbation."""
    names = list(dict.fromkeys(one["perturbation"] for own in by_model.values() for one in own))
    names.sort(key=lambda name: (name != REPEAT, is_control(name), name))
    blocks = [_rows(model, own, names) for model, own in by_model.items()]
    records = [
        {"board": about, "model": model, **record}
        for model, own in by_model.items()
        for one in own
        for record in _records(one)
    ]
    headings = [*map(Heading, ["Model", "", *names])]
    caption = [f"Consistency under perturbation: {about}.", *_key(by_model, blocks), *notes]
    return Table(" ".join(caption), headings, blocks, records)


def consistency_verdicts(by_model: ByModel) -> list[str]:
    """Say, in one sentence a model, which perturbations clearly change its score or answers."""
    sentences = []
    for model, own in by_model.items():
        changed = [
            f"{one['perturbation']} ({one['change']['value']:+.3f})"
            for one in own
            if _is_clear(one["change"])
        ]
        flipped = [
            one["perturbation"] for one in own if _flips_more(one) and not _is_clear(one["change"])
        ]
        sentence = f"{model}: no perturbation clearly changes {own[0]['title']}"
        if changed:
            sentence = f"{model}: {own[0]['title']} clearly changes under {in_a_list(changed)}"
        if flipped:
            flips = "also flip" if changed else "flip"
            sentence += f"; answers {flips} more than in a plain repeat under {some_of(flipped)}"
        sentences.append(f"{sentence}.")
    return sentences


def _is_clear(effect: PairedChange | None) -> bool:
    return bool(effect and effect["p"] is not None and effect["p"] < SIGNIFICANCE)


def _flips_more(one: Consistency) -> bool:
    excess = one["beyond_repeat"]
    return bool(excess and _is_clear(excess) and (excess["value"] or 0) > 0)


def _rows(model: str, own: Sequence[Consistency], names: Sequence[str]) -> list[Row]:
    by_name = {one["perturbation"]: one for one in own}
    changes, flips = [Cell(model), Cell("change")], [Cell(""), Cell("flip rate")]
    for one in map(by_name.get, names):
        changes.append(_change_cell(one) if one else Cell(NOTHING))
        flips.append(_flip_cell(one) if one else Cell(NOTHING))
    return [changes, flips] if own[0]["field"] else [changes]


def _change_cell(one: Consistency) -> Cell:
    value, _, interval = change_text(one["change"]).partition(" ")
    return Cell(f"{value}*" if _is_clear(one["change"]) else value, interval)


def _flip_cell(one: Consistency) -> Cell:
    if not (rate := one["flip_rate"]):
        return Cell(NOTHING)
    value = score_text(rate)
    return Cell(f"{value}*" if _flips_more(one) else value, interval_text(rate))


def _key(by_model: ByModel, blocks: Sequence[Sequence[Row]]) -> Iterator[str]:
    everything = [one for own in by_model.values() for one in own]
    title, field = everything[0]["title"], everything[0]["field"]
    names = list(dict.fromkeys(one["perturbation"] for one in everything))
    sizes = range_text([one["score"]["n"] for one in everything])
    yield (
        f"Change is {title} under the perturbation minus {title} without it, on the same samples "
        f"(n = {sizes}), and is starred if p < 0.05."
    )
    if field:
        sizes = range_text([rate["n"] for one in everything if (rate := one["flip_rate"])])
        tested = "It is starred if it is above that of a plain repeat, with p < 0.05."
        yield f"The flip rate is the share of answers whose {field} changed (n = {sizes})."
        yield tested if REPEAT in names else "It is not tested, since there is no plain repeat."
    yield "p has Holm's correction for a run's perturbations. The 95% intervals do not."
    if any(cell.below.startswith("~") for block in blocks for row in block for cell in row):
        yield ROUGH_INTERVALS
    if controls := [*filter(is_control, names)]:
        yield f"Under a control ({', '.join(controls)}), a score that owes all to the photo falls."


def _records(one: Consistency) -> Iterator[dict[str, object]]:
    """Yield the figures under the names that the run's own scores have."""
    name = one["perturbation"]
    yield {"perturbation": name, "metric": f"perturb/{name}/{one['metric']}", **one["score"]}
    change = {"metric": f"perturb/{name}/change/{one['metric']}", "n": one["score"]["n"]}
    yield {"perturbation": name, **change, **one["change"]}
    if rate := one["flip_rate"]:
        p = one["beyond_repeat"]["p"] if one["beyond_repeat"] else None
        metric = f"perturb/{name}/{one['field']}/flip_rate"
        yield {"perturbation": name, "metric": metric, **rate, "p": p}
