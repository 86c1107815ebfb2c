"""One folder for each group of commands: its public functions, and `command.py`."""
