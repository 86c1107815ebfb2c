"""Repeat runs period after period, and find what changed."""
