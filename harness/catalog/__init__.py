"""Find task manifests and prompt files, and put the parts that they name together."""

from .files import available
from .manifest import Manifest
from .task import Task, load_prompt, load_task
