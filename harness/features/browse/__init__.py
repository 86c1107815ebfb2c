"""List tasks, prompts and runs."""
