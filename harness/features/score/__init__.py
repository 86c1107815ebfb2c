"""Score without asking a model: stored runs, imported answers and combinations of runs."""
