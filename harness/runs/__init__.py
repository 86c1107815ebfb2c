"""The run folder: the only link between collecting replies and scoring them."""

from .ablations import AblationFile, ablation_name, stored_ablations
from .folder import RunFolder, exclusively, find_run, run_folders
from .info import (
    IMPORTED,
    RUN_FORMAT,
    DataInfo,
    PromptInfo,
    RunInfo,
    RunSpec,
    Validation,
    library_versions,
)
from .journal import Journal
from .periods import choose_period, current_quarter, quarter_of
from .tables import stored_answer
