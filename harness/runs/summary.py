"""Summarise one run's scores in a few sentences and a short table."""

from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from ..catalog.loading import stored_task
from ..stats.formatting import interval_text, score_text
from ..stats.intervals import Estimate
from ..storage.folder import RunFolder
from ..storage.names import name_of
from .caveats import no_answers_warning
from .judging import judged_model
from .resolver_choice import AS_WRITTEN

HEADER = ["", "score", "95% interval", "n", "metric"]


class Summary:
    """A result's scores, with the task that gives their titles and meanings."""

    def __init__(
        self,
        run: Path,
        metrics: Mapping[str, Estimate],
        headline: Sequence[str],
        counts: Mapping[str, Any],
        names_as_written: bool,
    ) -> None:
        self._names_as_written = names_as_written
        folder = RunFolder(run)
        spec = folder.read_info().spec
        self.task = stored_task(folder, spec).with_usable_metrics
        self.name, self.model = name_of(folder), spec.title
        self._judged = judged_model(folder, spec) if self.task.answer.grades_a_run else None
        self._metrics, self._primary, self._counts = metrics, headline[0], counts
        self.defined = {name: e.value for name, e in metrics.items() if e.value is not None}
        """The value of each score that has one."""
        self.overview = self.task.overview(self.defined, headline)
        """The names of the scores that the short table shows."""

    def sentences(self, subject: str | None = None) -> list[str]:
        """A sentence on the primary score, and then the sentence of each metric that has one."""
        if nothing := no_answers_warning(self._counts):
            return [nothing]
        score, title = self._metrics[self._primary], self.task.explain(self._primary).title
        if score.value is None:
            return [f"{title} is undefined: no answered sample has what it needs."]
        value = f"{score_text(asdict(score))} {interval_text(asdict(score))}".strip()
        basis = f"from {score.n:,} of {self._counts['samples']:,} samples"
        if self._names_as_written:
            basis += f", with {AS_WRITTEN}"
        subject = subject or self.name or self.model
        if self.task.answer.grades_a_run:
            subject = f"Judged by {subject}, {self._judged[0] if self._judged else 'the run'}"
        first = f"{subject} scores {value} on {title}, {basis}."
        return [first, *filter(None, (m.in_words(self.defined) for m in self.task.metrics))]

    def rows(self, names: Sequence[str]) -> list[list[str]]:
        """For each score: its title, value, interval, number of samples and name."""
        estimates = {name: asdict(self._metrics[name]) for name in names}
        return [
            [self.task.explain(name).title, score_text(f), interval_text(f), f"{f['n']:,}", name]
            for name, f in estimates.items()
        ]


def as_text(sentences: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Lay out sentences and a table as plain text."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join("".join(filter(str.isprintable, line)) for line in [*sentences, *lines])


def as_html(sentences: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Lay out sentences and a table as HTML, for a notebook. The first row is the header."""

    def line(row: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"

    table = line(rows[0], "th") + "".join(line(row, "td") for row in rows[1:])
    return f"<p>{escape(' '.join(sentences))}</p><table>{table}</table>"
