"""Which taxa a model gets wrong, what it takes them for, and where models differ."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

from ...scoring.marking import Mark, Marked


class TaxonScores(TypedDict):
    """The scores of one taxon, which labels `n` samples. `precision` is None if never predicted."""

    n: int
    precision: float | None
    recall: float
    f1: float


class Confusion(TypedDict):
    """The number of samples labelled `truth` for which the model `said` another name."""

    truth: str
    said: str
    n: int


class Disagreement(TypedDict):
    """A sample on which the runs' `answers` differ, at the coarsest `rank` where they do."""

    sample: str
    rank: str
    truth: str | None
    answers: dict[str, str]


class SharedMistake(TypedDict):
    """A sample for which every run `said` the same wrong name, at the coarsest such `rank`.

    The label, `truth`, may be what is wrong.
    """

    sample: str
    rank: str
    truth: str
    said: str


def taxon_scores(marks: Sequence[Mark]) -> dict[str, TaxonScores]:
    """Score each name among the labels of one field, worst first."""
    labelled, predicted, hits = Counter[str](), Counter[str](), Counter[str]()
    for mark, count in Counter(marks).items():
        if mark.right is not None and (mark.truth or mark.is_multilabel):
            labelled.update(dict.fromkeys(mark.truth, count))
            predicted.update(dict.fromkeys(mark.said, count))
            hits.update({name: count for name in mark.said if name in mark.truth})
    scores = {
        name: TaxonScores(
            n=n,
            precision=hits[name] / predicted[name] if predicted[name] else None,
            recall=hits[name] / n,
            f1=2 * hits[name] / (n + predicted[name]),
        )
        for name, n in labelled.items()
    }
    return dict(sorted(scores.items(), key=lambda item: (item[1]["f1"], -item[1]["n"], item[0])))


def confusions(marks: Sequence[Mark]) -> list[Confusion]:
    """Count the confusions in one field, commonest first."""
    pairs = Counter((mark.truth[0], mark.said[0]) for mark in marks if mark.is_confusion)
    return [Confusion(truth=truth, said=said, n=n) for (truth, said), n in pairs.most_common()]


def disagreements(
    fields: Sequence[str], answers: Mapping[str, Mapping[str, Marked]]
) -> list[Disagreement]:
    """List the samples on which runs differ. `answers` is keyed by sample and then by run."""
    found = []
    for sample, by_run in answers.items():
        for rank, marks in _by_field(fields, by_run):
            if len({mark.said_text for mark in marks}) > 1:
                said = {run: mark.said_text for run, mark in zip(by_run, marks, strict=True)}
                truth = "; ".join(marks[-1].truth) or None
                found.append(Disagreement(sample=sample, rank=rank, truth=truth, answers=said))
                break
    return found


def shared_mistakes(
    fields: Sequence[str], answers: Mapping[str, Mapping[str, Marked]]
) -> list[SharedMistake]:
    """List the samples that all runs get wrong alike. `answers` is as for `disagreements`."""
    found = []
    for sample, by_run in answers.items():
        for rank, marks in _by_field(fields, by_run):
            last = marks[-1]
            all_wrong_alike = all(m.right is False and m.said == last.said for m in marks)
            if last.truth and last.said and all_wrong_alike:
                truth = "; ".join(last.truth)
                found.append(
                    SharedMistake(sample=sample, rank=rank, truth=truth, said=last.said_text)
                )
                break
    return found


def _by_field(
    fields: Sequence[str], by_run: Mapping[str, Marked]
) -> Iterator[tuple[str, tuple[Mark, ...]]]:
    """Pair each field with every run's mark for that field."""
    return zip(fields, zip(*(one.marks for one in by_run.values()), strict=True), strict=True)
