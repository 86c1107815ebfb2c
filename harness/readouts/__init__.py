"""Readouts: from what a model gave for each sample to the answer that is scored."""
