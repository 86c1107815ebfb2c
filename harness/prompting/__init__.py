"""Prompts: Jinja templates that declare the factors by which their wording may vary."""

from .prompt import Prompt, ordered
from .switches import Switches, switches_of, with_best_score
