"""Copies of a local model, spread over a Ray cluster."""
