"""Carry out a run: prepare it, plan it, ask, and score. The public functions are built on this."""

from .cells import Factors, choose_factors, prepare_cells
from .costs import CostEstimate, TotalEstimate
from .given import read_settings
from .loading import describe_data, find_data, list_items, load_samples, task_for
from .preparing import PreparedRun, make_spec, new_run
from .result import (
    D,
    Interrupted,
    PairedChange,
    Result,
    RunStatus,
    Score,
    as_document,
    summed_counts,
)
from .running import Confirm, Matrix, OnProgress, ask_and_score, dry_run
from .scoring import finish_run, score_run, stored_task
from .stored import StoredRun, open_run, open_runs
from .taxonomy import opened_resolver, stored_resolver
