"""The pages of the manual that are generated from the code. `make reference` writes them."""

from . import commands, metrics, python

REFERENCES = {
    "commands.md": commands.reference,
    "metrics.md": metrics.reference,
    "python.md": python.reference,
}
