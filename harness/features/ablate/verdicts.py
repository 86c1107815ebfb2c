"""Say in sentences what an ablation found."""

from collections.abc import Mapping
from typing import Any

from ...core import counted, in_a_list, some_of
from ...runs.documents import PairedChange, is_significant
from ...runs.resolver_choice import AS_WRITTEN
from ...stats.formatting import tested_text


def effects_on_primary(ablation: Mapping[str, Any]) -> dict[str, PairedChange]:
    """Give each main effect and interaction on the ablation's primary metric."""
    return effects_on(ablation, ablation["metric"])


def effects_on(ablation: Mapping[str, Any], metric: str) -> dict[str, PairedChange]:
    """Give each main effect and interaction on a metric. Aliases are joined by "or"."""
    groups = {label: group for group in ablation.get("aliases", ()) for label in group}
    return {
        " or ".join(groups.get(label, [label])): by_metric[metric]
        for label, by_metric in (ablation["effects"] | ablation["interactions"]).items()
        if metric in by_metric and groups.get(label, [label])[0] == label
    }


def effects_of_each_backend(ablation: Mapping[str, Any], metric: str) -> dict[str, PairedChange]:
    """Give each backend's own main effects on a metric, as "format=json, for gpt-4o"."""
    by_backend = ablation.get("effects_by_backend", {})
    labels = dict.fromkeys(label for effects in by_backend.values() for label in effects)
    return {
        f"{label}, for {backend}": effects[label][metric]
        for label in labels
        for backend, effects in by_backend.items()
        if metric in effects[label]
    }


def ablation_conclusion(ablation: Mapping[str, Any], title: str) -> str:
    """Say which levels clearly change the primary metric, whose title is given."""
    if mixture := snapshot_warning(ablation):
        return mixture
    effects, differing = effects_on_primary(ablation), _differing_between_backends(ablation)
    if ablation.get("names_as_written"):
        title += f" ({AS_WRITTEN})"
    sentences = [
        f"The effect of {label} on {title} differs between the models: {each}."
        for label, each in differing.items()
    ]
    explained = {
        *differing,
        *(f"backend={b} x {d}" for d in differing for b in _backends(ablation)),
    }
    clear = [
        f"{name} ({tested_text(effect)})"
        for name, effect in effects.items()
        if is_significant(effect) and name not in explained
    ]
    if clear:
        sentences.append(f"{title} is clearly changed by {in_a_list(clear)}.")
    if sentences:
        return " ".join(sentences)
    if all(effect["p"] is None for effect in effects.values()):
        shared = counted(ablation["samples"], "sample")
        return f"The cells have {shared} in common, which is too few to tell what changes {title}."
    sizes = [size for effect in effects.values() if (size := effect.get("detectable"))]
    missed = f" An effect under about {min(sizes):.3f} could be missed." if sizes else ""
    return f"No level of {in_a_list(list(ablation['factors']))} clearly changes {title}.{missed}"


def _backends(ablation: Mapping[str, Any]) -> list[str]:
    return list(ablation.get("effects_by_backend", ()))


def _differing_between_backends(ablation: Mapping[str, Any]) -> dict[str, str]:
    """Find the levels whose mean effect would mislead, and write each backend's own effect.

    A level counts if it clearly interacts with the backend, or clearly helps one and hurts another.
    """
    by_backend, metric = ablation.get("effects_by_backend", {}), ablation["metric"]
    overall, differing = effects_on_primary(ablation), {}
    for label in next(iter(by_backend.values()), ()):
        own = {b: one[label][metric] for b, one in by_backend.items() if metric in one[label]}
        interactions = (overall.get(f"backend={backend} x {label}") for backend in own)
        signs = {effect["value"] > 0 for effect in own.values() if is_significant(effect)}
        if len(signs) > 1 or any(map(is_significant, interactions)):
            each = [f"{effect['value']:+.3f} for {backend}" for backend, effect in own.items()]
            differing[label] = in_a_list(each)
    return differing


def cell_mark(ablation: Mapping[str, Any], cell: Mapping[str, Any]) -> str:
    """Mark a cell that was picked as the best, since its score on all the data flatters it."""
    picked = (best["levels"] for best in ablation["best"].values() if best)
    is_picked = cell["levels"] in picked and cell is not ablation["cells"][0]
    return "tuned on this data" if is_picked else ""


def snapshot_warning(ablation: Mapping[str, Any]) -> str | None:
    """Say why an ablation has no effects, if its model changed while it was asked."""
    if not (snapshots := ablation.get("mixed_snapshots")):
        return None
    return (
        f"No effect can be measured, since the cells have MIXED SNAPSHOTS ({some_of(snapshots)}). "
        f"To ask them afresh, repeat `harness ablate` with --period {ablation['period']}-again."
    )
