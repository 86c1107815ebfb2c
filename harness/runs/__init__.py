"""The run folder: the only link between collecting replies and scoring them."""

from .ablations import AblationFile, stored_ablations
from .files import cannot_write, write_atomically, write_json
from .folder import RunFolder, find_run, run_folders
from .info import RUN_FORMAT, DataInfo, PromptInfo, RunInfo, Spec, Validation, library_versions
from .journal import Journal
from .locks import exclusively
from .periods import choose_period, current_quarter, quarter_of
from .tables import stored_answer

__all__ = [
    "RUN_FORMAT",
    "AblationFile",
    "DataInfo",
    "Journal",
    "PromptInfo",
    "RunFolder",
    "RunInfo",
    "Spec",
    "Validation",
    "cannot_write",
    "choose_period",
    "current_quarter",
    "exclusively",
    "find_run",
    "library_versions",
    "quarter_of",
    "run_folders",
    "stored_ablations",
    "stored_answer",
    "write_atomically",
    "write_json",
]
