"""Say how many samples a score rests on, and why that is fewer than were answered."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ...core import in_a_list
from ...stats.formatting import range_text
from ...taxa.ranks import ALL_RANKS
from .entries import Entry, answered_ids

_SPLIT_NAMES = {"known": "known species", "novel": "novel species"}


def sizes_text(entries: Iterable[Entry], metric: str) -> str:
    """Write how many samples these runs' scores on a metric come from, as a number or a range."""
    return range_text([n for entry in entries if (n := entry.estimate(metric)["n"])])


def why_fewer(entries: Sequence[Entry], metrics: Sequence[str]) -> list[str]:
    """Write a sentence for each reason that some of the metrics leave answered samples out."""
    run = entries[0].run
    answered = answered_ids(run)
    splits = Counter(sample.split for sample in run.samples if sample.id in answered)
    by_reason = defaultdict[str, dict[str, str]](dict)
    for metric in metrics:
        size, parts, reasons = entries[0].estimate(metric)["n"], metric.split("/"), []
        split = next((part for part in parts if part in splits), None)
        if split and splits[split] < len(answered):
            reasons.append(_SPLIT_NAMES.get(split, f"samples of the split {split}"))
        if size < (splits[split] if split else len(answered)):
            has_rank = any(part in ALL_RANKS for part in parts)
            reasons.append(
                "photos labelled to that rank" if has_rank else "samples that it applies to"
            )
        if size and reasons:
            title = run.task.with_usable_metrics.explain(metric).title
            by_reason[" and ".join(reasons)][title] = sizes_text(entries, metric)
    return [f"Only {reason} count in {_with_sizes(sizes)}." for reason, sizes in by_reason.items()]


def _with_sizes(sizes: Mapping[str, str]) -> str:
    """List metrics' titles with their n, which is given once if they share it."""
    first, *others = dict.fromkeys(sizes.values())
    if not others:
        return f"{in_a_list(list(sizes))} (n = {first})"
    return in_a_list([f"{title} (n = {size})" for title, size in sizes.items()])
