"""Find task manifests and prompt files, and put the parts that they name together."""

from .files import names_of
from .manifest import Manifest
from .task import Task, load_prompt, load_task
