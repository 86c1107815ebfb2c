"""The table of models by perturbations, which the terminal, `table` and the page all show."""

from collections.abc import Iterator, Mapping, Sequence

from ..core import in_a_list
from ..files.table_model import Cell, Heading, Row, Table
from ..perturbing.kinds import is_control
from ..scoring.comparison import fewest_clusters
from ..stats.formatting import NOTHING, ROUGH_INTERVALS, range_text
from .consistency import REPEAT, Consistency
from .documents import is_significant
from .short_caveats import MANY_UNREAD, meanings_of, with_caveats
from .table_cells import change_cell, score_cell

ByModel = Mapping[str, Sequence[Consistency]]
"""Each model's findings, by its label. All are on one metric."""


def consistency_table(by_model: ByModel, about: str, notes: Sequence[str] = ()) -> Table:
    """Give each model a row of changes and a row of flip rates, with a column per perturbation."""
    names = list(dict.fromkeys(one["perturbation"] for own in by_model.values() for one in own))
    names.sort(key=lambda name: (name != REPEAT, is_control(name), name))
    blocks = [_rows(model, own, names) for model, own in by_model.items()]
    records = [
        {"board": about, "model": model, **record, "caveats": ", ".join(_all_caveats(one))}
        for model, own in by_model.items()
        for one in own
        for record in _records(one)
    ]
    headings = [*map(Heading, ["Model", "", *names])]
    caption = [f"Consistency under perturbation: {about}.", *_key(by_model, blocks), *notes]
    caption += meanings_of(caveat for own in by_model.values() for caveat in _caveats(own))
    return Table(" ".join(dict.fromkeys(caption)), headings, blocks, records)


def consistency_verdicts(by_model: ByModel) -> list[str]:
    """Write a sentence for each model on the perturbations that change its score or answers."""
    return [
        f"{with_caveats(model, _caveats(own))}: {'; '.join(_clauses(own))}."
        for model, own in by_model.items()
    ]


def _clauses(own: Sequence[Consistency]) -> Iterator[str]:
    title, perturbed = own[0]["title"], [one for one in own if one["perturbation"] != REPEAT]
    untested = [one["perturbation"] for one in perturbed if _has_too_few(one, len(own))]
    if changed := [_with_change(one) for one in perturbed if is_significant(one["change"])]:
        yield f"{title} clearly changes under {in_a_list(changed)}"
    elif len(untested) < len(perturbed):
        yield f"no {'tested ' if untested else ''}perturbation clearly changes {title}"
    if untested:
        yield f"too few samples were scored to test {title} under {in_a_list(untested)}"
    if flipped := [one["perturbation"] for one in perturbed if _flips_more(one)]:
        yield f"answers flip more than in a plain repeat under {in_a_list(flipped)}"
    for repeat in (one for one in own if one["perturbation"] == REPEAT):
        if is_significant(repeat["change"]):
            yield f"{title} changes even in a plain {_with_change(repeat)}"
        elif not perturbed:
            yield f"a plain repeat does not clearly change {title}"


def _with_change(one: Consistency) -> str:
    return f"{one['perturbation']} ({one['change']['value']:+.3f})"


def _has_too_few(one: Consistency, tests: int) -> bool:
    """True if not even a change in every cluster would be clear, among so many tests."""
    change = one["change"]
    if is_significant(change):
        return False
    return change["p"] is None or change["clusters"] < fewest_clusters(tests)


def _caveats(own: Sequence[Consistency]) -> list[str]:
    return list(dict.fromkeys(caveat for one in own for caveat in one["caveats"]))


def _gaps(one: Consistency) -> list[str]:
    """Say how many of a perturbation's replies are missing, and whether many held no answer."""
    gaps = []
    if one["missing"]:
        gaps.append(f"{one['missing']:,} of {one['samples']:,} replies missing")
    if one["unread"] > MANY_UNREAD * (one["samples"] - one["missing"]):
        gaps.append(f"{one['unread']:,} of {one['samples']:,} replies without an answer")
    return gaps


def _all_caveats(one: Consistency) -> list[str]:
    return [*one["caveats"], *_gaps(one)]


def _flips_more(one: Consistency) -> bool:
    excess = one["beyond_repeat"]
    return bool(excess and is_significant(excess) and (excess["value"] or 0) > 0)


def _rows(model: str, own: Sequence[Consistency], names: Sequence[str]) -> list[Row]:
    by_name = {one["perturbation"]: one for one in own}
    changes = [Cell(with_caveats(model, _caveats(own))), Cell("change")]
    flips = [Cell(""), Cell("flip rate")]
    for one in map(by_name.get, names):
        if one:
            changes.append(
                _with_signs(change_cell(one["change"]), one, is_significant(one["change"]))
            )
            flips.append(_with_signs(score_cell(one["flip_rate"]), one, _flips_more(one)))
        else:
            changes.append(Cell(NOTHING))
            flips.append(Cell(NOTHING))
    return [changes, flips] if own[0]["field"] else [changes]


def _with_signs(cell: Cell, one: Consistency, is_clear: bool) -> Cell:
    """Add a star to a clear result, and a dagger to one that lacks replies or answers."""
    star, dagger = "*" if is_clear else "", "†" if _gaps(one) else ""
    return cell._replace(text=f"{cell.text or NOTHING}{star}{dagger}")


def _key(by_model: ByModel, blocks: Sequence[Sequence[Row]]) -> Iterator[str]:
    everything = [one for own in by_model.values() for one in own]
    title, field = everything[0]["title"], everything[0]["field"]
    names = list(dict.fromkeys(one["perturbation"] for one in everything))
    sizes = range_text([n for one in everything if (n := one["score"]["n"])])
    yield (
        f"Change is {title} under the perturbation minus {title} without it, on the same samples "
        f"(n = {sizes}), and is starred if p < 0.05."
    )
    if field:
        sizes = range_text([rate["n"] for one in everything if (rate := one["flip_rate"])])
        tested = "It is starred if it is above that of a plain repeat, with p < 0.05."
        yield f"The flip rate is the share of answers whose {field} changed (n = {sizes})."
        has_repeat = any(one["flip_rate"] for one in everything if one["perturbation"] == REPEAT)
        yield tested if has_repeat else "It is not tested, since there is no plain repeat."
    yield "p has Holm's correction for a run's perturbations. The 95% intervals do not."
    if any(cell.below.startswith("~") for block in blocks for row in block for cell in row):
        yield ROUGH_INTERVALS
    if controls := [*filter(is_control, names)]:
        yield f"A control ({', '.join(controls)}) hides the true photo, so the score should fall."
    yield from (f"† {note}" for note in gaps_notes(by_model))


def gaps_notes(by_model: ByModel) -> Iterator[str]:
    """Say under which perturbations each model lacks replies, or many answers."""
    for model, own in by_model.items():
        if gaps := [f"{in_a_list(_gaps(o))} under {o['perturbation']}" for o in own if _gaps(o)]:
            yield f"{model} has {'; '.join(gaps)}."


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
