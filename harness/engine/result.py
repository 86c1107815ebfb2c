"""What a run came to."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from ..runs import RunFolder
from ..stats import Estimate

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, kw_only=True)
class Result:
    run: Path
    status: Literal["complete", "incomplete"]
    task: str
    backend: str
    period: str | None
    cost_usd: float | None
    """What this command spent; None where the price is unknown."""
    counts: dict[str, int]
    metrics: dict[str, Estimate]
    headline: list[str]
    """The names of the task's main metrics, the primary one first."""
    perturbations: list[str]
    served_models: dict[str, int]
    """How many replies came from each model version."""
    constrained: bool
    """Whether decoding was held to the answer format."""
    failures: dict[str, str]
    """The cause for each sample that was tried and failed."""
    stopped: str | None
    """Why the run stopped before every sample was tried."""
    warnings: list[str]
    notice: str | None
    curves: dict[str, Any]
    """With confidences: the threshold, and by rank the risk-coverage and reliability points."""
    taxonomy: dict[str, Any] | None
    """The checklist that names were resolved against."""
    panel: Sequence[Path] = ()
    """The judges' own runs, if this is a panel's result."""
    submission: Path | None = None
    """The answers in the challenge's own format, once the run is complete."""

    def to_dict(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        document: dict[str, Any] = msgspec.to_builtins(self, enc_hook=str)
        return document

    def records(self) -> "pandas.DataFrame":
        """One row per sample, with its labels, the raw reply and what was read from it."""
        import pandas

        return pandas.read_parquet(RunFolder(self.run).records_path)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run. What had arrived is saved and scored in `result`."""

    def __init__(self, result: Result) -> None:
        super().__init__(f"the replies so far are saved in {result.run}")
        self.result = result
