"""The run folder: the only link between collecting replies and scoring them."""

from .ablations import AblationFile, stored_ablations
from .files import write_json, cannot_write
from .periods import current_quarter, quarter_of
from .tables import stored_answer
from .files import write_atomically
from .folder import RunFolder, find_run, run_folders
from .info import RUN_FORMAT, DataInfo, PromptInfo, RunInfo, Spec, library_versions
from .journal import Journal
from .locks import exclusively
from .periods import choose_period

__all__ = ["AblationFile", "stored_ablations", "write_json", "cannot_write", "current_quarter", "quarter_of", "stored_answer", 
    "RUN_FORMAT",
    "DataInfo",
    "Journal",
    "PromptInfo",
    "RunFolder",
    "RunInfo",
    "Spec",
    "choose_period",
    "exclusively",
    "find_run",
    "library_versions",
    "run_folders",
    "write_atomically",
]
