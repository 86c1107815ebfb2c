"""Measure what each factor of a prompt does."""
