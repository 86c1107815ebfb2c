"""A model that a command asks now and then, beside its runs, such as a prompt's rewriter."""

from typing import NamedTuple

from ..backends.backend import Backend
from ..core import Params
from ..storage.folder import RunFolder
from .experiment import Experiment


class SideModel(NamedTuple):
    experiment: Experiment
    backend: Backend
    params: Params
    period: str | None
    folder: RunFolder
    """Where the journal of its replies is kept."""
