"""Readouts, which turn a model's output for each sample into the answer that is scored."""
