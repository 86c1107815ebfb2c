"""Metrics: pure functions from answered samples to named scores."""
