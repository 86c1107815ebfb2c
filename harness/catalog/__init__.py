"""Find task manifests and prompt files, and put the parts that they name together."""

from .choosing import (
    for_encoder,
    for_submission,
    load_prompt,
    load_task,
    with_options,
    with_own_probe,
)
from .conflicts import check_samples
from .files import available
from .manifest import Manifest
from .registry import parts
from .task import Task
